"""Delta encoding for receipts: a crowded layout's bets are stored as a change from an earlier receipt's."""

from bisect import bisect_left
from collections.abc import Hashable
from typing import Final

from msgspec import Struct

MAX_CHAIN: Final = 32  # A repeated id reads at most this many other receipts.
MAX_BASE_BYTES: Final = 16 * 2**20


class Delta(Struct, frozen=True, array_like=True, gc=False):
    """The first `head` and the last `tail` bytes of the bets in the receipt `base`, round `middle`."""

    base: str
    head: int
    tail: int
    middle: str

    def apply(self, old: bytes) -> bytes:
        return old[: self.head] + self.middle.encode("latin-1") + old[len(old) - self.tail :]


class _Base(Struct, gc=False):
    receipt: str
    bets: bytes
    chain: int


class Bases:
    """The bets in each layout's latest receipt. Clear it when an append fails, since that receipt is gone."""

    def __init__(self) -> None:
        self._latest: dict[Hashable, _Base] = {}
        self._bytes = 0

    def clear(self) -> None:
        self._latest.clear()
        self._bytes = 0

    def delta(self, layout: Hashable, receipt: str, bets: bytes) -> Delta | None:
        """None if `receipt` has to hold the bets whole."""
        base, delta = self._latest.get(layout), None
        if base and base.bets == bets:
            return Delta(base.receipt, len(bets), 0, "")
        if base and base.chain < MAX_CHAIN - 1:
            head, tail = _common_ends(base.bets, bets)
            if head + tail > len(bets) // 2:
                delta = Delta(base.receipt, head, tail, bets[head : len(bets) - tail].decode("latin-1"))
        self._bytes += len(bets) - (len(base.bets) if base else 0)
        self._latest[layout] = _Base(receipt, bets, base.chain + 1 if base and delta else 0)
        if self._bytes > MAX_BASE_BYTES:
            self.clear()
        return delta


def _common_ends(old: bytes, new: bytes) -> tuple[int, int]:
    """How many bytes they share at the start, and how many more at the end."""
    view, most = memoryview(old), min(len(old), len(new))
    if len(new) > len(old) and new.startswith(view[:-1]):  # The usual case: bets were added.
        return len(old) - 1, 0
    head = bisect_left(range(most), True, key=lambda size: not new.startswith(view[: size + 1]))
    return head, bisect_left(range(most - head), True, key=lambda size: not new.endswith(view[-size - 1 :]))
