"""What an audit of the whole store finds, within limits."""

from collections import Counter
from typing import Final

PER_PLACE: Final = 10  # One edit can throw out everything after it in its stream.
MAX_LISTED: Final = 1000


def place_name(stream: str) -> str:
    kind = {"t:": "table ", "a:": "account "}.get(stream[:2])
    return kind + stream[2:] if kind else stream


class Problems:
    """A bounded list: a few problems for each place, and a count of the rest."""

    def __init__(self) -> None:
        self.listed: list[tuple[str, str]] = []
        self.unlisted = 0
        self._counts: Counter[str] = Counter()

    def add(self, place: str, message: str) -> None:
        """`place` is a stream, or a word such as "money"."""
        if len(self.listed) < MAX_LISTED and self._counts[place] < PER_PLACE:
            self._counts[place] += 1
            self.listed.append((place, message[:1000]))
        else:
            self.unlisted += 1

    def extend(self, others: "Problems") -> None:
        for place, message in others.listed:
            self.add(place, message)
        self.unlisted += others.unlisted

    def lines(self) -> list[str]:
        return [f"{place_name(place)}: {message}" for place, message in self.listed]
