"""Fields that several replies share, with their descriptions for the API reference."""

from typing import Annotated

from msgspec import Meta

from ..domain.clock import Time

TableName = Annotated[str, Meta(description="The table's name.")]
PlayerName = Annotated[str, Meta(description="The player's name.")]
RoundNumber = Annotated[int, Meta(description="The round's number. Each table counts from 1.")]
Wagered = Annotated[int, Meta(description="All that was placed, commission included.")]
Paid = Annotated[int, Meta(description="All payouts, returned stakes included.")]
Net = Annotated[int, Meta(description="The player's gain from settled bets, commission included.")]
Adjusted = Annotated[int, Meta(description="The sum of corrections, in the players' favour.")]
AtStake = Annotated[int, Meta(description="The stakes now on layouts.")]
NextPage = Annotated[str | None, Meta(description="The `after` of the following page; null on the last.")]
StartedAt = Annotated[Time, Meta(description="When the round started.")]
Rolls = Annotated[int, Meta(description="How many rolls the round has had.")]
CarriedIn = Annotated[int, Meta(description="Stakes and commission that came from the round before.")]
CarriedOut = Annotated[
    int,
    Meta(
        description="Stakes and commission that went on to the next round, or are still riding. "
        "`net` is `paid` − `wagered` − `carried_in` + `carried_out`."
    ),
]
NewestFirst = Annotated[bool, Meta(description="Reverse the order.")]
CountedFrom = Annotated[
    str | None,
    Meta(
        description="The start of what was counted: the period's, widened to a quarter of an hour. "
        "A date if that is midnight and `tz` is UTC; null if the period has no start."
    ),
]
CountedTo = Annotated[str | None, Meta(description="Likewise the end, which is not part of it.")]
