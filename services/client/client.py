"""The client: its connection, and the way to each role and to the events."""

from collections.abc import Awaitable, Callable
from typing import Any, Final, Self

from msgspec import Struct
from msgspec.structs import replace
from nats.aio.client import Client as Nats

from ...domain.clock import Time
from ...domain.commands import NextDice
from ...domain.dice import Dice
from ..messages.subjects import PREFIX, AdvanceClock
from ..messages.wallet import Credit, Debit, Rollback, WalletAnswer, WalletRequest
from ..runtime.errors import SetupError
from ..runtime.settings import DEFAULT_PORT, NatsAccess, check_namespace
from .consumer import Consumer
from .errors import OutcomeUnknown
from .fairness import DiceVerifier
from .feed import Feed, Watch, subject_for
from .player import Player
from .queries import Queries
from .refusals import refused
from .results import Result
from .roles import Cashier, Dealer, Operator
from .sending import Sender, result_type
from .wallet import WalletService, ask_wallet
from .wire import Wire, body_of, checked

DEFAULT_URL: Final = f"nats://127.0.0.1:{DEFAULT_PORT}"


def _access(nats: str | NatsAccess | Nats, namespace: str | None) -> NatsAccess:
    urls = tuple(nats.replace(",", " ").split()) if isinstance(nats, str) else ()
    access = nats if isinstance(nats, NatsAccess) else NatsAccess(urls)
    if namespace and access.namespace not in (None, namespace):
        raise refused("bad_request", f"two namespaces are given: {access.namespace} and {namespace}")
    try:
        return replace(access, namespace=check_namespace(namespace)) if namespace else access
    except SetupError as error:
        raise refused("bad_request", str(error)) from None


class Client(Queries):
    """A facade over NATS, which any number of tasks may share.

    `nats` is URLs with commas between, a NatsAccess for a login, or a connection that you keep open.
    A request is sent again after `timeout_seconds`, and given up after about `patience_seconds`.
    `namespace` is that of the backend's `--namespace`. Dice that a test control forced raise Unfair,
    unless `accept_forced_dice` is set.
    """

    def __init__(
        self,
        nats: str | NatsAccess | Nats = DEFAULT_URL,
        *,
        actor: str | None = None,
        timeout_seconds: float = 3,
        patience_seconds: float = 30,
        namespace: str | None = None,
        accept_forced_dice: bool = False,
    ) -> None:
        self._owns_connection = isinstance(nats, str | NatsAccess)
        connection = Nats() if isinstance(nats, str | NatsAccess) else nats
        self._wire = Wire(connection, timeout_seconds, patience_seconds, _access(nats, namespace))
        self._sender = Sender(self._wire, actor, DiceVerifier(accept_forced=accept_forced_dice))

    async def connect(self) -> Self:
        """Once connected, it reconnects for as long as it takes."""
        if self._owns_connection:
            await self._wire.connect()
        return self

    async def close(self) -> None:
        await self._wire.close()

    async def __aenter__(self) -> Self:
        return await self.connect()

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def cashier(self, player: str) -> Cashier:
        return Cashier(self._sender, player)

    def operator(self, table: str) -> Operator:
        return Operator(self._sender, table)

    def player(self, player: str, table: str) -> Player:
        return Player(self._sender, player, table)

    def dealer(self, table: str) -> Dealer:
        return Dealer(self._sender, table)

    async def resend(self, unknown: OutcomeUnknown) -> Result:
        """Send the very same command again."""
        own = self._wire.access.subject(PREFIX)
        if not unknown.subject.startswith(own):  # Another store has no receipt, and would carry it out too.
            raise refused("bad_request", f"{unknown.subject} was sent in another namespace")
        subject = PREFIX + unknown.subject.removeprefix(own)
        return await self._sender.send(result_type(subject), subject, unknown.id, unknown.body)

    def follow(
        self,
        name: str,
        *,
        table: str | None = None,
        player: str | None = None,
        after: str | None = None,
        api_prefix: str = "$JS.API",
    ) -> Feed:
        """Every event, or one table's, or one account's, from where the consumer `name` left off."""
        if api_prefix == "$JS.API":
            api_prefix = self._wire.access.jetstream_api
        consumer = Consumer(self._wire, checked("consumer", name), subject_for(table, player), api_prefix)
        return Feed(consumer, after, self._new_verifier())

    def serve_wallet(
        self,
        *,
        debit: Callable[[str, Debit], Awaitable[int]],
        credit: Callable[[str, Credit], Awaitable[int]],
        rollback: Callable[[str, Rollback], Awaitable[int]],
        balance: Callable[[str], Awaitable[int]],
    ) -> WalletService:
        """Be the wallet of a `craps serve --wallet`, for as long as the `async with` lasts."""
        functions = {
            "debit": debit,
            "credit": credit,
            "rollback": rollback,
            "balance": lambda p, _: balance(p),
        }
        return WalletService(self._wire, functions)

    async def ask_wallet(self, player: str, request: WalletRequest) -> WalletAnswer:
        """Call a wallet once, as the backend does. It is for testing one."""
        return await ask_wallet(self._wire, checked("player", player), request)

    def watch(self, *, table: str | None = None, player: str | None = None) -> Watch:
        """Events from now on, for a display."""
        return Watch(self._wire, subject_for(table, player), self._new_verifier())

    def _new_verifier(self) -> DiceVerifier:
        return DiceVerifier(accept_forced=self._sender.verifier.accept_forced)

    async def next_dice(self, table: str, *throws: Dice) -> None:
        """On a test store: what the next fair rolls at a table give. They replace any that are waiting."""
        await self._control(f"{checked('table', table)}.next_dice", NextDice, dice=throws)

    async def advance(self, seconds: float) -> Time:
        """On a test store: move the clock on. It gives the new time, once all that fell due has happened."""
        return str((await self._control("clock.advance", AdvanceClock, seconds=seconds))["now"])

    async def _control(self, subject: str, kind: type[Struct], **fields: object) -> dict[str, Any]:
        id = self._sender.id_for()
        body = body_of(kind, fields | {"id": id})
        if not (await self.query("health")).get("test"):  # Any other store does not even listen.
            raise refused("not_offered", "the backend was not started with --test-controls")
        reply, _ = await self._wire.ask(f"{PREFIX}test.{subject}", body, id)
        return reply
