"""craps.domain.replay, as released."""

from ...domain.replay.round import DiceProof, Replay, RoundVerdict, check_dice, replay

__all__ = ["DiceProof", "Replay", "RoundVerdict", "check_dice", "replay"]
