"""An outside wallet that loses, delays, repeats and half-answers, and the real code that calls it."""

import json
from collections import Counter, defaultdict
from contextlib import suppress

import msgspec
from msgspec import convert

from craps.domain import events as ev
from craps.services.features.wallet import publication
from craps.services.features.wallet.handlers import wallet_engine
from craps.services.features.wallet.process_manager import ProcessManager, _call_for
from craps.services.features.wallet.runner import SWEEP_SECONDS, Sweeper
from craps.services.followers.relay.outbox import MismatchError, StreamError, published_through
from craps.services.messages.wallet import UnknownOutcomeError, read_answer
from craps.services.store import StoreError
from craps.services.store.codec import decode_event
from tests.simulation.network import data_of
from tests.simulation.scheduler import Mailbox, finish, require
from tests.wallet.bank import Bank

TIMEOUT_SECONDS = 2
_HALF_ANSWERS = (b"", b'{"ok":true}', b'{"ok":false}', b'{"ok":tr', b"<h1>502</h1>")
_VERBS = {ev.DebitRequested: "debit", ev.CreditDue: "credit", ev.RollbackDue: "rollback"}
_MAINTENANCE = b'{"ok":false,"error":{"code":"maintenance"}}'


class SimulatedWallet:
    """The wallet, and the referee of what it is asked."""

    def __init__(self, world, players):
        self._world, self.down = world, False
        self._opening = {player: world.random.choice((40, 3000, 3000)) for player in players}
        self.bank = Bank(self._opening)
        self._ever = {}  # By ref, what was stored in any history.
        self._first = {}  # By verb and ref: what the wallet must have done before.
        self._due = defaultdict(list)
        self._current, self._written_off = [], set()
        self.published = set()  # By verb and ref, what the stream has ever had.
        self.announced = set()  # The same, by the keys in the relay's notices.

    @staticmethod
    def key_of(event):
        return _VERBS.get(type(event)), getattr(event, "ref", None)

    def saw_published(self, message):
        event = decode_event(data_of(message))
        self.published.add(self.key_of(event))
        if type(event) in _VERBS:
            self.announced.add(convert(event, publication._Key, from_attributes=True))

    def ask(self, player, request):
        world, strikes = self._world, self._world.faults.strikes
        verb, body, inbox = (
            type(request).__name__.lower(),
            msgspec.to_builtins(request),
            Mailbox(world.scheduler),
        )

        def arrive():
            if self.down:
                return
            said = (
                _MAINTENANCE
                if verb == "credit" and strikes("wallet refused a credit")
                else self._do(player, verb, body)
            )
            if strikes("wallet half answered"):
                said = world.random.choice(_HALF_ANSWERS)
            if not strikes("wallet's answer lost"):
                world.bus.carry(lambda: inbox.put(said))

        for _ in range(0 if strikes("wallet's request lost") else 1 + strikes("wallet's request repeated")):
            delay = world.random.random() * 9 if strikes("wallet's request delayed") else 0
            world.scheduler.after(delay, lambda: world.bus.carry(arrive))
        for said in inbox.take(timeout=TIMEOUT_SECONDS):
            return read_answer(said)
        raise UnknownOutcomeError("no answer")

    def _do(self, player, verb, body):
        bank, key = self.bank, (verb, body.get("ref"))
        if verb != "balance" and key not in bank.done:
            require(key in self._first, "wallet", f"{key} was sent, and is not stored")
            require(key in self.published, "paid once", f"{key} was sent, and a restore could lose it")
            behind = [] if self._world.disks.restores else [k for k in self._first[key] if k not in bank.done]
            require(not behind, "wallet", f"{key} overtook {behind}")
            late = verb == "debit" and ("rollback", body["ref"]) in bank.done
            self._world.counts["debit after its rollback"] += late
        said = json.dumps(bank.answer(player, verb, body)).encode()
        self._world.trace(said)
        return said

    def start_over(self):
        self._due.clear()
        self._current.clear()
        self._written_off.clear()

    def stored(self, event, *, is_new):
        if is_new and type(event) in (ev.CreditDue, ev.RollbackDue) and event.amount:
            self._check_not_in_doubt(event)
        if type(event) is ev.TransferWrittenOff:
            self._written_off.add(event.ref)
        elif type(event) is ev.DebitTaken:
            taken = self.bank.taken().get(event.ref)
            require(
                taken == event.amount, "wallet", f"a command stands on {event}, and the wallet took {taken}"
            )
            self._current.append(event)
        elif verb := _VERBS.get(type(event)):
            key, due = (verb, event.ref), self._due[event.player]
            if verb != "rollback":
                same = _call_for(event) if self._world.disks.restores and verb == "credit" else event
                first = self._ever.setdefault(event.ref, event)
                require(
                    same in (first, verb == "credit" and _call_for(first)), "wallet", f"{key} was used twice"
                )
            self._first[key] = list(due)
            due += [key] * (verb != "debit")
            self._current.append(event)

    def _check_not_in_doubt(self, due):
        """History that nobody saw may have paid these debits, so only an operator may end them."""
        debits = due.debits if type(due) is ev.CreditDue else [due.ref]
        unseen = [ref for ref in debits if self._ever[ref].epoch in self._world.unseen_epochs]
        is_closing = self._world.ledger.states[f"t:{due.table}"].closed
        is_voided = due.cause and due.cause.subject.endswith(".void")
        require(not unseen or is_closing or is_voided, "paid once", f"{due} may pay {unseen} a second time")

    def pending(self):
        accounts = (state for name, state in self._world.ledger.states.items() if name[0] == "a")
        return {one.ref for account in accounts for one in (*account.wallet.intents, *account.wallet.due)}

    def check_it_adds_up(self):
        """What was lost with the stream, or in an accepted loss, is left out: that is for the operator."""
        bank, expected, counts = self.bank, Counter(self._opening), self._world.counts
        if not any(counts[name] for name in ("loss accepted", "stream lost its end", "stream deleted")):
            unknown = bank.done.keys() - map(self.key_of, self._current)
            require(not unknown, "paid once", f"the wallet has done {sorted(unknown)}, which the store lacks")
        known = {event.ref for event in self._current} - self._written_off
        rolled_back = {event.ref for event in self._current if type(event) is ev.RollbackDue}
        for event in self._current:
            if type(event) in (ev.DebitTaken, ev.CreditDue):
                expected[event.player] += event.amount if type(event) is ev.CreditDue else -event.amount
                require(event.ref not in rolled_back, "wallet", f"{event.ref} both stands and is rolled back")
        taken = bank.taken()
        for (verb, ref), (player, body, _) in bank.done.items():
            if ref not in known:
                expected[player] += {"credit": body["amount"], "debit": -taken.get(ref, 0)}.get(verb, 0)
        require(bank.cash == expected, "wallet", f"it holds {bank.cash}, and the events give {expected}")
        if not self._world.disks.restores:
            require(not bank.breaches, "wallet", bank.breaches[:3])
            self._check_rounds_close()

    def _check_rounds_close(self):
        last = {(e.player, e.table): e.wallet_round for e in self._current if type(e) is ev.DebitTaken}
        used = {event.wallet_round for event in self._current if type(event) is ev.DebitTaken}
        staked = set()
        for (player, table), wallet_round in last.items():
            layout = self._world.ledger.states[f"t:{table}"].layout_of(player)
            staked |= {wallet_round} if layout and layout.bets_of(player) else set()
        still_open = used - self.bank.closed
        require(still_open == staked, "wallet", f"the rounds {still_open} are open, and {staked} have stakes")


class WalletWork:
    """One worker's. There are no lanes here: any number of process managers race for one player."""

    def __init__(self, world, worker, store, read_models):
        self._store = store
        self._world, self._worker, self._dispatch = world, worker, worker.dispatch
        self._sweeper, self._recovering = Sweeper(read_models, worker.clock.now), set()
        worker.spawn(self._sweep)

    def engine(self, make):
        return wallet_engine(make, self._on_commit, TIMEOUT_SECONDS)

    def handle(self, request, respond):
        async def finishing(manager, needs):
            respond(await manager.finish(request, needs))

        def deferred(needs):
            self._start(needs.player, lambda manager: finishing(manager, needs))

        self._dispatch.submit(request, respond, deferred)

    def _on_commit(self, rows):
        for row in rows:
            if row.topic in ("v1.CreditDue", "v1.RollbackDue"):
                due = decode_event(row.state)
                self._start(due.player, lambda m, due=due: m.recover() if due.behind else m.send([due]))

    def _sweep(self):
        async def recovering(manager, player):
            await manager.recover()
            self._recovering.discard(player)

        while True:
            self._world.sleep(SWEEP_SECONDS)
            with suppress(StoreError):
                for player in self._sweeper.next_players():
                    if player not in self._recovering:
                        self._recovering.add(player)
                        self._start(player, lambda manager, player=player: recovering(manager, player))

    def _start(self, player, work):
        def run():
            manager = ProcessManager(player, self)
            finish(work(manager))
            finish(manager.record())

        if self._dispatch.died_at is None:
            self._worker.spawn(run)

    async def ask_engine(self, request):
        inbox = Mailbox(self._world.scheduler)
        self._dispatch.submit(request, inbox.put, inbox.put)
        return inbox.take()[0]

    async def ask_wallet(self, player, request):
        try:
            return self._world.wallet.ask(player, request)
        except UnknownOutcomeError as error:
            return str(error)

    async def is_published(self, event):
        """The relay's notices are few here, so that the look-up does much of the work."""
        world = self._world
        give_up = world.now + publication.WAIT_SECONDS
        key = convert(event, publication._Key, from_attributes=True)
        while world.now < give_up:
            if world.random.random() < 0.7 and key in world.wallet.announced:
                return True
            with suppress(StoreError, StreamError, MismatchError):
                through = published_through(self._store, await world.stream.peek())
                if publication.is_published(self._store, event, through):
                    return True
            self._worker.commits.put(None)
            world.sleep(0.1)
        return False
