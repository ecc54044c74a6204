"""A table on a running backend, with the same face as the in-process `Game`."""

import asyncio
import json
import time
import uuid
from contextlib import closing, contextmanager

import msgspec
import nats

from craps.domain.errors import Refusal
from craps.domain.events import AnyEvent
from craps.domain.views import LayoutView
from tests.support.play import AnyGame, Move, opening


@contextmanager
def connected(url):
    """Gives a function that sends a subject and a body, and waits for the reply's body."""
    with closing(asyncio.new_event_loop()) as loop:
        run = loop.run_until_complete
        connection = run(nats.connect(url))
        try:
            yield lambda subject, body: run(connection.request(subject, body, timeout=20)).data
        finally:
            run(connection.close())


class RemoteGame(AnyGame):
    def __init__(self, request, rulebook, **settings):
        super().__init__(shared=False)
        self.request, self.name = request, f"t{uuid.uuid4().hex[:8]}"
        self.shared = self.play(Move(opening(rulebook, **settings)))[0].rules.shared

    def player(self, name, *args, **options):
        return super().player(f"{name}-{self.name}", *args, **options)  # Tests share the backend's accounts.

    def play(self, move):
        reply = self._ask(move.subject(self.name), move.body)
        return msgspec.convert(reply["events"], list[AnyEvent])

    def wait(self, seconds):
        """Wait that long, and then for the timer to settle the bets. Only the vault's read model is asked."""
        time.sleep(seconds)
        give_up = time.monotonic() + 20
        while self._query("vault", self.name)["at_stake"] and time.monotonic() < give_up:
            time.sleep(0.05)

    def balance(self, player):
        bankroll = self._query("bankroll", player)
        assert bankroll["at_stake"] == sum(
            bet.stake for bet in self.layout(player).bets if bet.player == player
        )
        return bankroll["balance"]

    def layout(self, player):
        return msgspec.convert(self._query("layout", player, self.name)["layout"], LayoutView)

    @property
    def vault(self):
        return self._query("vault", self.name)["balance"]

    @property
    def status(self):
        return self._query("vault", self.name)["status"]

    def _query(self, *tokens):
        return self._ask(".".join(("craps.v1.query", *tokens)), b"")

    def _ask(self, subject, body):
        reply = json.loads(self.request(subject, body))
        if not reply["ok"]:
            raise Refusal(reply["error"]["code"], reply["error"]["message"], **reply["error"]["details"])
        return reply
