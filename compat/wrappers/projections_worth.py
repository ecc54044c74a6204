"""craps.projections.worth, as released."""

from ...domain.events import BetSettled
from ...projections.expectation import DEVIATION_SCALE, MAX_PRICED, SCALE, expected_result
from ...projections.expectation import MAX_PRICINGS as MAX_BOOKS
from ...projections.expectation import Pricing as Book
from ...projections.expectation import pricing_of as book_of

__all__ = ["DEVIATION_SCALE", "MAX_BOOKS", "MAX_PRICED", "SCALE", "Book", "book_of", "worth"]


def worth(book: Book, bet: BetSettled) -> tuple[int, int]:
    return expected_result(book, bet)
