"""The Decider pattern: an aggregate is an initial state and two functions, with no I/O.

    events = decide(command, state, context)    may this happen, and what follows? Raises a Refusal if not
    state = evolve(state, event)                what is true once it has happened? Never refuses

Only events are stored. State is whatever `evolve` makes of them.
"""

from collections.abc import Callable, Iterable
from typing import Final, Generic, TypeVar

from msgspec import Struct

from .account import state as accounts
from .account.state import Account
from .catalog import BY_BODY
from .commands import Command, OpenTable
from .context import Context as Context
from .errors import Refusal
from .events import AccountEvent, TableEvent
from .table import state as tables
from .table.decision import Decision
from .table.operating import open_table
from .table.state import Table

State = TypeVar("State")
Event = TypeVar("Event")


class Decider(Struct, Generic[State, Event], frozen=True):
    """`initial` takes the aggregate's name. `evolve` may change the state in place, and returns it."""

    initial: Callable[[str], State]
    decide: Callable[[Command, State, Context], list[Event]]
    evolve: Callable[[State, Event], State]

    def fold(self, name: str, events: Iterable[Event]) -> State:
        state = self.initial(name)
        for event in events:
            state = self.evolve(state, event)
        return state


def _decide_account(command: Command, account: Account, context: Context) -> list[AccountEvent]:
    events: list[AccountEvent] = BY_BODY[type(command)].decide(command, account, context)
    return events


def _decide_table(command: Command, table: Table | None, context: Context) -> list[TableEvent]:
    if type(command) is OpenTable:
        events = open_table(command, context)
        if table is not None:
            raise Refusal("table_exists", f"there is already a table {table.name}")
        return events
    if table is None:
        raise tables.unknown_table(context.table)
    decision = Decision(
        table, context.now, context.seeds, context.cause, context.account, context.rules_version, context.wall
    )
    return decision.carry_out(BY_BODY[type(command)].decide, command)


ACCOUNT: Final = Decider[Account, AccountEvent](Account, _decide_account, accounts.evolve)
TABLE: Final = Decider[Table | None, TableEvent](lambda _: None, _decide_table, tables.evolve)
