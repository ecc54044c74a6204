"""The path by which release 1.0's read-model files import `requests`. A real module, for type checkers."""

from .requests import MAX_PAGE, Ask, AskPage, AskPeriod, Moment, bad_cursor, number_in, page

__all__ = ["MAX_PAGE", "Ask", "AskPage", "AskPeriod", "Moment", "bad_cursor", "number_in", "page"]
