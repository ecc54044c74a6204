"""The descriptions of fields, from which the API reference is made. Those that recur have an alias here."""

from typing import Annotated

from msgspec import Meta

from .clock import Time
from .dice import Dice


def means(description: str) -> Meta:
    return Meta(description=description)


TableName = Annotated[str, means("The table's name.")]
PlayerName = Annotated[str, means("The player's name.")]
Round = Annotated[int, means("The round's number. Each table counts from 1.")]
Kind = Annotated[str, means("The kind of bet, such as `pass_line`.")]
Number = Annotated[int | None, means("The bet's number. Null if it takes none, and until a come bet moves.")]
HopDice = Annotated[Dice | None, means("The two faces of a `hop`, in rising order. Null for other kinds.")]
BetId = Annotated[int, means("The `version` of the `BetPlaced` that first placed the bet.")]
Stake = Annotated[int, means("What is riding on the bet.")]
Working = Annotated[bool | None, means("Called on (true) or off (false); null follows the rulebook.")]
Point = Annotated[int | None, means("Where the puck is; null while it is off.")]
Shooter = Annotated[str | None, means("Who holds the dice, or null. At a solo table, the player.")]
SeatNumber = Annotated[int, means("The seat's number, from 1.")]
Deadline = Annotated[Time | None, means("When the layout's clock runs out; null if it has none.")]
RulebookName = Annotated[str, means("The rulebook's name.")]
TableLabels = Annotated[dict[str, str], means("The operator's own texts, such as a district.")]
MinBet = Annotated[int, means("The least amount that may be placed.")]
MaxBet = Annotated[int, means("The largest stake of one bet.")]
Vault = Annotated[int, means("The vault's balance.")]
Why = Annotated[str, means("Why, in the caller's words.")]
LiabilityChange = Annotated[int, means("How much the vault's liability rose, or fell if negative.")]
ChangedLimits = Annotated[
    tuple[int, int] | None, means("The table's minimum and maximum, if they changed after the round started.")
]

MIN_RAISE = means("The least that may be added to a standing bet; by default `min_bet`.")
UNSEAT_SECONDS = means("A seat that has had no bet for so long is freed; 0 is never.")
MIN_VAULT = means("No round starts on an idle layout while the vault holds less.")
DAILY_ADJUST_LIMIT = means("The most that corrections may move in a UTC day, in both directions together.")
DICE_SOURCE = means("Who makes the dice: the service from a committed seed, or a dealer who reports them.")
REFUND = means("Whether open bets are returned. If not, they are forfeited to the vault.")
