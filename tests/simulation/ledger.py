"""The referee: it reads every commit as it lands and every reply as it leaves, and keeps its own books."""

import re
from bisect import bisect_right
from collections import defaultdict
from itertools import product

import msgspec
from msgspec.structs import replace

from craps.domain import commands as cmd
from craps.domain import events as ev
from craps.domain.account import state as accounts
from craps.domain.clock import later
from craps.domain.decider import ACCOUNT, TABLE, Context
from craps.domain.dice import SeedOrigin, Seeds, period_of
from craps.domain.errors import Refusal
from craps.domain.table import state as tables
from craps.services.engine.receipts import digest_of, recall, receipt_stream
from craps.services.messages.requests import refuse
from craps.services.store.codec import NO_LINK, decode_event, follows, link_of
from craps.services.store.event_store import RECEIPT_TOPIC
from craps.services.store.keyring import read_secret
from tests.simulation.protections import Clocks, Limits
from tests.simulation.scheduler import require
from tests.simulation.workers import BROKEN

_SEED_LIKE = re.compile(rb'"([0-9a-f]{64})"')
_FROM_OUTSIDE = {ev.Deposited: 1, ev.VaultFunded: 1, ev.DebitTaken: 1}
_FROM_OUTSIDE |= {ev.Withdrawn: -1, ev.VaultSkimmed: -1, ev.CreditDue: -1}


def _evolved(state, event):
    if type(event) is ev.TableOpened:
        return tables.Table.opened(event)
    if isinstance(event, ev.TableEvent):
        tables.evolve(state, event)
    else:
        state = state or accounts.Account(event.player)
        accounts.evolve(state, event)
    return state


def _cash(account):
    return account.balance + account.wallet.last_word + account.wallet.owed if account else 0


class Ledger:
    def __init__(self, world):
        self._world, self._counts = world, world.counts
        self.revealed = set()  # What callers know, they still know after a restore.
        self._ever, self._secrets = set(), {}  # The events and the seeds' secrets of every history.
        self._answers, self._firsts = {}, set()
        self.entries, self.clocks = [], Clocks(world)
        self.start_over()

    def start_over(self):
        """Read the store from its beginning, as after a restore."""
        self._ever |= {entry[4] for entry in self.entries}
        self.entries = []
        self.head = self._outside = 0
        self.states, self.money = {}, defaultdict(int)  # By stream.
        self._streams, self._positions = defaultdict(list), defaultdict(list)
        self._links = {}
        self._receipts = {}
        self._effects = {}  # The events of each command.
        self._last = None
        self._outside_at = [(0, 0)]
        self._replaced_at = {}  # By key: the position at which another became the active one.
        self._ran_out = {}  # Deadlines that passed before a restart of the clocks, which forgets them.
        self._seeds = {}  # Of the open rounds, by table and round.
        self._spent_at = {}  # The position from which a key or an epoch may not roll.
        self.identity, self._limits = None, Limits(self._counts)
        self.clocks.forget()
        if self._world.wallet:
            self._world.wallet.start_over()
        self.read_commit(None)
        self._answers = {name: body for name, body in self._answers.items() if name in self._receipts}
        self._firsts.intersection_update(self._receipts)

    @property
    def lost(self):
        """The events that a restore took back, and that were not recovered."""
        return self._ever - {entry[4] for entry in self.entries}

    # Commits

    def read_commit(self, author):
        for entry in self._world.disks.store.entries(self.head, 10**6, everything=True):
            self.head, stream, version, topic, state = entry
            self._world.trace(state)
            if topic == RECEIPT_TOPIC:
                self._end_command()
                self._receipt(stream, state, author)
                continue
            previous = self._links.get(stream, (0, NO_LINK))
            require(
                version == previous[0] + 1, "gapless streams", f"{stream} has {version} after {previous[0]}"
            )
            require(
                follows(state, previous[1]), "gapless streams", f"the chain of {stream} breaks at {version}"
            )
            self._links[stream] = version, link_of(state)
            if stream == "store":
                self._identity_changed()
            else:
                self.entries.append(entry)
                self._event(stream, decode_event(state), state, author)
        self._end_command()

    def _identity_changed(self):
        self.identity = self._world.disks.store.identity()
        for key in self.identity.keys[:-1]:
            self._replaced_at.setdefault(key, self.head)
        for name in (*self.identity.retired, *map(str, self.identity.epochs[:-1])):
            self._spent_at.setdefault(name, self.head)

    def _event(self, stream, event, state, author):
        last, kind = self._last, type(event)
        settled = isinstance(last, ev.AccountEvent) and type(last) is not ev.DebitTaken
        if last and (last.cause != event.cause or (settled and (stream[0] == "t" or kind is ev.DebitTaken))):
            self._end_command()
        if event.cause and kind is not ev.DebitRequested:  # An intent is no effect yet.
            key = event.cause.subject, event.cause.id
            require(self._last or key not in self._effects, "one outcome", f"{key} took effect twice")
            self._effects.setdefault(key, []).append((stream, state))
        self._last = event
        self._move_money(stream, event)
        if kind in (ev.RoundStarted, ev.DiceRolled, ev.RoundEnded, ev.RoundExpired):
            self._watch_round(self.states[stream], event, author)
        elif kind is ev.ClockRestarted:
            self._note_lapsed(self.states[stream], event)
        if author:
            self._count(event)
            if stream[0] == "t":
                self.clocks.see(self.states.get(stream), event, author)
        self._limits.see(event)
        if self._world.wallet:
            self._world.wallet.stored(event, is_new=bool(author))
        self._check_no_live_seed(state)
        self.states[stream] = _evolved(self.states.get(stream), event)
        self._streams[stream].append(event)
        self._positions[stream].append(self.head)

    def _count(self, event):
        if type(event) in (ev.RoundEnded, ev.ClockRestarted):
            self._counts[f"{type(event).__name__}: {event.reason}"] += 1
        elif type(event) in (ev.VaultBusted, ev.TableClosed, ev.DebitRefused, ev.RollbackDue, ev.LabelsSet):
            self._counts[type(event).__name__] += 1
        elif type(event) is ev.DiceRolled:
            self._counts["roll by a caller" if event.cause else "roll by the house"] += 1
        elif type(event) is ev.BankrollChanged:
            self._counts.update({"ticket used": event.ticket, "owner's transfer": event.transfer})
        elif type(event) is ev.TableOpened:
            self._counts[f"table of {event.rulebook}"] += 1

    def _move_money(self, stream, event):
        kind = type(event)
        if kind in _FROM_OUTSIDE:
            if stream[0] == "a" or not event.player:  # An owner's cash is already in the house.
                self._outside += _FROM_OUTSIDE[kind] * event.amount
                self._outside_at.append((self.head, self._outside))
            self.money[stream] += _FROM_OUTSIDE[kind] * event.amount
        elif kind is ev.BetPlaced:
            self.money[stream] += event.amount + event.fee
        elif kind is ev.BetSettled:
            self.money[stream] -= event.payout
        elif kind is ev.PayoutAdjusted:
            self.money[stream] -= event.amount
        elif kind is ev.BankrollChanged:
            self.money[stream] += event.change
        held = self.money[stream]
        stated = getattr(event, "balance", getattr(event, "vault", held))
        require(stated == held, "conservation", f"{stream} holds {held}, and {event} says {stated}")
        require(held >= 0, "no negative balance", f"{stream} holds {held} after {event}")

    def _end_command(self):
        if self._last:
            held, last, self._last = sum(self.money.values()), self._last, None
            require(held == self._outside, "conservation", f"{held} is held of {self._outside}, after {last}")
            if self._world.wallet:
                kept = {name: cash for name, cash in self.money.items() if cash and name[0] == "a"}
                require(not kept, "wallet", f"{kept} stays in the clearing accounts after {last}")

    def _note_lapsed(self, table, restart):
        for layout in table.layouts.values():
            if (deadline := table.deadline(layout)) and deadline <= restart.stopped_at:
                self._ran_out.setdefault((table.name, layout.round, layout.deadline), deadline)

    def _watch_round(self, table, event, author):
        key, layout = (event.table, event.round), table.layouts.get(event.round)
        if type(event) is ev.RoundStarted:
            if event.seed_origin:
                seed = self._seeds[key] = self.seeds(event.at).seed(event.seed_origin, *key).hex().encode()
                used = seed in self.revealed or [*self._seeds.values()].count(seed) > 1
                require(not (author and used), "secret seeds", f"{key} starts on another round's seed")
        elif type(event) is ev.RoundEnded:
            seed = self._seeds.pop(key, None)
            if event.server_seed:
                require(seed == event.server_seed.encode(), "secret seeds", f"{key} revealed another seed")
                self.revealed.add(seed)
        elif not author:
            return
        elif type(event) is ev.RoundExpired:
            deadline = self._ran_out.get((*key, layout.deadline)) or table.deadline(layout)
            require(deadline <= event.at, "fair clocks", f"{key} expired at {event.at}, before {deadline}")
            for began, ended in self._world.blackouts if self._world.true_clocks else ():
                in_it = later(began, 1) < deadline < ended
                require(not in_it, "fair clocks", f"{key} ran out at {deadline}, when nobody could roll")
        elif origin := layout.seed_origin:
            require(self._seeds[key] not in self.revealed, "secret seeds", f"{key} rolled on a revealed seed")
            spent = min(self._spent_at.get(name, 2**62) for name in (origin.key, origin.epoch))
            require(author.began < spent, "secret seeds", f"{key} rolled on a seed spent at position {spent}")

    def _check_no_live_seed(self, text):
        shown = set(_SEED_LIKE.findall(text)).intersection(self._seeds.values()) - self.revealed
        require(not shown, "secret seeds", f"the seed of an open round is in {text[:300]}")

    def seeds(self, now, key=None, missing="not made yet"):
        identity, database = self.identity, self._world.disks.store.database
        origin = SeedOrigin(key or identity.keys[-1], "", str(identity.epoch), period=period_of(now))

        def secret_of(*which):
            if secret := read_secret(database, *which):
                self._secrets[which] = secret
            return self._secrets.get(which, missing)

        return Seeds(self._world.keys, origin, secret_of=secret_of)

    # Receipts

    def _receipt(self, name, state, author):
        self._receipts[name] = state
        for request in author.requests if author else ():
            if request.route.role in ("timer", "query", "wallet") or self._name(request) != name:
                continue
            digest, reply = recall(self._world.disks.store, request.route, state)
            if digest == digest_of(request.body):
                if reply.code:
                    self._check_refusal(request, reply, author)
                elif request.route.player:
                    self._check_balance(request.route, reply, author)
                return

    def _check_balance(self, route, reply, author):
        name, told = f"a:{route.player}", msgspec.json.decode(reply.body)["balance"]
        if told != _cash(self.states.get(name)):  # An account that was only read may have moved on since.
            held = [_cash(account) for account in self._states_since(name, author.began)]
            require(told in held, "current answers", f"{route.subject} was told {told}, and held {held}")

    def _check_refusal(self, request, reply, author):
        """It must be what the rules say of some state that the store was in while its batch ran."""
        route = request.route
        player = route.player or getattr(request.body, "player", None)
        names = f"t:{route.table}", f"a:{player}"
        self._counts["refusal checked"] += 1
        self._counts["reply: limit_reached"] += reply.code == "limit_reached"
        if self._world.wallet and reply.code in ("insufficient_funds", "wallet_refused"):
            copies = (other for other in author.requests if other.body == request.body)
            said = [answer for other in copies for _, answer in getattr(other, "results", ())]
            refused = any(not isinstance(answer, str) and answer.error for answer in said)
            require(refused, "true refusals", f"{route.subject} got {reply.body}, and the wallet said {said}")
            return
        if self._world.wallet and self.identity.in_doubt and b"before a restore" in reply.body:
            self._counts["play refused on a bet in doubt"] += 1
            return
        if self._world.wallet and reply.code == "not_offered" and route.role == "cashier":
            return
        if self._refusal(request, player, *map(self.states.get, names), author.now) == reply.body:
            return
        self._counts["refusal overtaken before its commit"] += 1
        keys = [None, *(key for key, position in self._replaced_at.items() if position > author.began)]
        pasts = product(*(self._states_since(name, author.began) for name in names), [author.now], keys)
        was_true = any(self._refusal(request, player, *past) == reply.body for past in pasts)
        require(was_true, "true refusals", f"{route.subject} {request.body} got {reply.body}")

    def _states_since(self, name, position):
        events, found = self._streams[name], []
        for version in range(bisect_right(self._positions[name], position), len(events) + 1):
            state = None
            for event in events[:version]:
                state = _evolved(state, event)
            found.append(state)
        return found

    def _refusal(self, request, player, table, account, now, key=None):
        route, command = request.route, request.body
        account = account or (accounts.Account(player) if player else None)
        if account and self._world.wallet:
            account = replace(account, opened=True, balance=0 if route.verb == "skim" else cmd.MAX_AMOUNT)
        try:
            if route.table is None:
                ACCOUNT.decide(command, account, Context(now))
            elif type(command) is cmd.OpenTable:
                if table:
                    raise Refusal("table_exists", f"there is already a table {route.table}")
            elif table is None:
                raise tables.unknown_table(route.table)
            else:
                TABLE.decide(command, table, Context(now, None, self.seeds(now, key), account))
        except Refusal as refusal:
            return refuse(refusal).body
        return None

    # Replies

    @staticmethod
    def _name(request):
        return receipt_stream(request.route.subject, request.body.id)

    def check_reply(self, request, reply, began):
        route = request.route
        self._check_no_live_seed(reply.body)
        if reply.code == "internal":
            expected = getattr(request.body, "rulebook", None) == BROKEN
            require(expected, "no internal errors", f"{route.subject}: {self._world.last_error}")
        if route.role == "wallet":
            return
        if reply.code in ("internal", "unavailable", "bad_request", "busy"):
            self._counts[f"reply: {reply.code}"] += 1
        elif route.role == "query":
            seen = msgspec.json.decode(reply.body).get("layout", {}).get("version")
            positions = self._positions[f"t:{route.table}"]
            current = seen is None or bisect_right(positions, began) <= seen <= len(positions)
            require(current, "current answers", f"{route.subject} shows version {seen} of {len(positions)}")
        elif route.role != "timer":
            self._check_outcome(request, reply)

    def _check_outcome(self, request, reply):
        route, name = request.route, self._name(request)
        key = route.subject, request.body.id
        if self._world.wallet and reply.code == "id_reused" and name not in self._receipts:
            return  # The id belongs to a command that is waiting for the wallet.
        require(name in self._receipts, "durable replies", f"{key} was answered, and has no receipt")
        digest, stored = recall(self._world.disks.store, route, self._receipts[name])
        reused = digest not in ("", digest_of(request.body))  # A recovered receipt has no digest.
        require(reused == (reply.code == "id_reused"), "one outcome", f"{key} got {reply.body}")
        if reused:
            self._counts["reply: id_reused"] += 1
            return
        if not reply.replayed:
            require(name not in self._firsts, "one outcome", f"{key} had two first replies")
            self._firsts.add(name)
        first = self._answers.setdefault(name, reply.body)
        require(reply.body == first == stored.body, "one outcome", f"{key} got {first}, then {reply.body}")
        self._counts["reply: replayed" if reply.replayed else "reply: first"] += 1
        own = f"t:{route.table}" if route.table else f"a:{route.player}"
        effects = [state for stream, state in self._effects.get(key, ()) if stream == own]
        shown = not effects if reply.code else b'"events":[%b]' % b",".join(effects) in reply.body
        require(shown, "one outcome", f"{key} caused {effects}, and got {reply.body}")

    # Read models

    def is_far_ahead_of(self, read_models):
        return self.head - min(at.position for at in read_models.watermarks().values()) > 10

    def check_views_add_up(self, read_models):
        """At whatever position the models stand: they must never show half a command."""
        at = read_models.watermarks()
        if at["bankroll"] == at["vault"] and self._world.disks.store.has_passed(at["vault"]):
            with read_models.reading() as reader:
                rows = reader.select("SELECT balance FROM bankrolls UNION ALL SELECT balance FROM vaults")
            held, position = sum(balance for (balance,) in rows), at["vault"].position
            _, outside = self._outside_at[bisect_right(self._outside_at, (position, 2**200)) - 1]
            require(held == outside, "read models", f"they hold {held} of {outside} at position {position}")
