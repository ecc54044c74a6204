"""A hold keeps workers off a store that is still being filled, or that has moved elsewhere."""

from msgspec import Struct

from ..runtime.errors import SetupError
from .database import Database, Session


class Hold(Struct, frozen=True):
    """`state` is "filling", or else "leaving" and then "left" for `destination`."""

    state: str
    destination: str = ""

    def explain(self, where: str) -> str:
        if self.state == "filling":
            return f"a restore or migration into {where} has not finished: wait for it, or run it again"
        if self.state == "leaving":
            return (
                f"the move of {where} to {self.destination} has not finished: run that `craps migrate` again"
            )
        return f"{where} was moved to {self.destination}: give that with --db"


def hold_on(database: Database) -> Hold | None:
    if not database.has_table("store_hold"):
        return None
    with database.reading() as session:
        return Hold(*session.select("SELECT state, destination FROM store_hold")[0])


def refuse_if_held(database: Database) -> None:
    if hold := hold_on(database):
        raise SetupError(hold.explain(database.description))


def place_hold(session: Session, hold: Hold) -> None:
    lift_hold(session)
    session.execute("CREATE TABLE store_hold (state text NOT NULL, destination text NOT NULL)")
    session.execute("INSERT INTO store_hold VALUES (?, ?)", hold.state, hold.destination)


def lift_hold(session: Session) -> None:
    session.execute("DROP TABLE IF EXISTS store_hold")
