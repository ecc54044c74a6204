"""Holds keep a store out of service: while it is filled, once it has moved, and until it has rolled forward.

They are not events, since the next positions in a held store's log belong to the events that it will recover.
"""

from typing import Final

import msgspec
from msgspec import Struct

from ...domain.clock import Time
from ..runtime.errors import SetupError
from .database import ConflictError, Connections, Session
from .identity import Recovery

# The heartbeat is refused too, so that a worker that is still running stops being ready.
_FENCES: Final = {"moved_no_events": "INSERT ON stored_events", "moved_no_pulse": "UPDATE ON pulse"}


class Hold(Struct, frozen=True):
    """`state` is "filling", or else "leaving" and then "left" for `destination`."""

    state: str
    destination: str = ""

    def explain(self, where: str) -> str:
        if self.state == "filling":
            return f"a restore or migration into {where} has not finished: wait for it, or run it again"
        if self.state == "leaving":
            cure = "run that `craps migrate` again"
            return f"the move of {where} to {self.destination} has not finished: {cure}"
        return f"{where} was moved to {self.destination}: give that with --db"


class RestoreHold(Struct, frozen=True):
    """On a store that was put back, until a worker has rolled it forward and started a new epoch."""

    since: Time  # By the wall clock.
    recovery: Recovery  # So far.
    accept_loss: bool = False
    lost_key: bool = False
    holds_its_stream: bool = False  # Its folder has the stream too, so both may have been put back.
    doubt: str = ""  # Why the stream that it was given may not be the last one.
    keys_seen: tuple[str, ...] = ()  # The seed keys of the recovered rounds, in the order of their last use.

    def explain(self, where: str) -> str:
        if not self.recovery.gap or self.accept_loss:
            return (
                f"{where} was restored, and is held until it has rolled forward from the stream: "
                "start a worker that takes commands, and give it time"
            )
        return (
            f"{where} was restored, and is held, as it may lack later commands ({self.recovery.gap}): "
            "give the workers the NATS that has the stream, or give its folder to "
            "`craps restore --in-place --old-data DIR`. Failing that, see `craps lost` and run "
            "`craps restore --in-place --accept-loss`"
        )


def hold_on(database: Connections) -> Hold | None:
    if not database.has_table("store_hold"):
        return None
    return Hold(*database.select("SELECT state, destination FROM store_hold")[0])


def restore_hold(database: Connections) -> RestoreHold | None:
    if not database.has_table("restore_hold"):
        return None
    rows = database.select("SELECT state FROM restore_hold")
    return msgspec.json.decode(rows[0][0], type=RestoreHold) if rows else None


def refuse_if_held(database: Connections, *, may_recover: bool = False) -> None:
    """`may_recover` is for a worker, which is what ends the hold on a restored store."""
    if hold := hold_on(database) or (None if may_recover else restore_hold(database)):
        raise SetupError(hold.explain(database.description))


def change_restore_hold(session: Session, old: RestoreHold | None, new: RestoreHold | None) -> None:
    """Under the writers' lock. Raises ConflictError unless the hold is still `old`."""
    if old is None:
        session.execute("CREATE TABLE IF NOT EXISTS restore_hold (state text PRIMARY KEY)")
    rows = session.select("SELECT state FROM restore_hold")
    if [msgspec.json.decode(state, type=RestoreHold) for (state,) in rows] != ([old] if old else []):
        raise ConflictError("the hold has changed")
    session.execute("DELETE FROM restore_hold")
    if new:
        session.execute("INSERT INTO restore_hold VALUES (?)", msgspec.json.encode(new).decode())


def place_hold(session: Session, hold: Hold) -> None:
    lift_hold(session)
    session.execute("CREATE TABLE store_hold (state text NOT NULL, destination text NOT NULL)")
    session.execute("INSERT INTO store_hold VALUES (?, ?)", hold.state, hold.destination)


def lift_hold(session: Session) -> None:
    session.execute("DROP TABLE IF EXISTS store_hold")


def fence(database: Connections, hold: Hold) -> None:
    """Close a SQLite store to writes. An append is committed before this, or refused after it."""
    with database.changing_schema() as session:
        other = hold_on(database)
        if other and other.destination != hold.destination:  # Two moves at once must not both arrive.
            raise SetupError(other.explain(database.description))
        place_hold(session, hold)
        for name, change in _FENCES.items():
            session.execute(
                f"""CREATE TRIGGER IF NOT EXISTS {name} BEFORE {change}
                    BEGIN SELECT RAISE(ROLLBACK, 'this store was moved to PostgreSQL'); END"""
            )


def lift_fence(session: Session) -> None:
    lift_hold(session)
    for name in _FENCES:
        session.execute(f"DROP TRIGGER IF EXISTS {name}")
