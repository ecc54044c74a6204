"""Fields that several replies share, with their descriptions for the API reference."""

from typing import Annotated

from ..domain.clock import Time
from ..domain.meanings import means

Wagered = Annotated[int, means("All that was placed, commission included.")]
Paid = Annotated[int, means("All payouts, returned stakes included.")]
Net = Annotated[int, means("The player's gain from settled bets, commission included.")]
Adjusted = Annotated[int, means("The sum of corrections, in the players' favour.")]
AtStake = Annotated[int, means("The stakes now on layouts.")]
NextPage = Annotated[str | None, means("The `after` of the following page; null on the last.")]
StartedAt = Annotated[Time, means("When the round started.")]
Rolls = Annotated[int, means("How many rolls the round has had.")]
CountedFrom = Annotated[
    str | None,
    means(
        "The start of what was counted: the period's, widened to a quarter of an hour. "
        "A date if that is midnight and `tz` is UTC; null if the period has no start."
    ),
]
CountedTo = Annotated[str | None, means("Likewise the end, which is not part of it.")]
