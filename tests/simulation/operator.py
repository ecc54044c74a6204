"""The operator after a restore, who follows the manual and checks what the workers recovered."""

import msgspec
from msgspec.structs import replace

from craps.services.ops.losses import find_losses
from craps.services.store.holds import RestoreHold, change_restore_hold, restore_hold
from craps.services.store.identity import Recovery
from tests.simulation.scheduler import require
from tests.support.requests import command_request

_PATIENCE_SECONDS = 120


class Operator:
    """Made just before the store goes back."""

    def __init__(self, world):
        self._world, self._before = world, world.ledger.identity
        self._given_up, self._had_stream = world.ledger.lost, bool(world.stream.created)

    def restore_in_place(self):
        self._change_hold(None, RestoreHold(self._world.time(), Recovery(self._world.ledger.head)))

    def _change_hold(self, old, new):
        with self._world.disks.store.database.writing() as session:
            change_restore_hold(session, old, new)

    def see_it_through(self):
        world, ledger, accepted = self._world, self._world.ledger, False
        give_up, restored = world.now + _PATIENCE_SECONDS, len(ledger.entries)
        while ledger.identity.epoch == self._before.epoch:
            hold = restore_hold(world.disks.store.database)
            require(world.now < give_up, "recovery", f"no new epoch has started, and the hold is {hold}")
            if not hold and world.now > give_up - _PATIENCE_SECONDS / 2:
                world.note("restore in place that the workers asked for")
                self.restore_in_place()
            if hold and hold.recovery.gap and not hold.accept_loss:
                self._check_nothing_more_can_be_had(hold.recovery.gap)
                self._change_hold(hold, replace(hold, accept_loss=True))
                accepted = True
            world.sleep(0.1)
        world.counts["event recovered"] += ledger.identity.recoveries[ledger.identity.epoch].events
        retired = self._before.retired & {*ledger.identity.keys}
        require(not retired, "recovery", f"the retired keys {retired} are in use again")
        if ledger.identity.recoveries[ledger.identity.epoch].gap:
            require(accepted, "recovery", "it is served with a loss that nobody accepted")
            world.note("loss accepted")
            world.unseen_epochs |= {*map(str, self._before.epochs)}
            world.sleep(world.random.random() * 3)  # Players try their old bets meanwhile.
            self._settle_doubts()
        else:
            require(self._had_stream, "recovery", "it is served, though the stream was lost with it")
            missing = self._missing()
            require(not missing, "recovery", f"after event {restored}, it lacks the published {missing[:3]}")

    def _missing(self):
        lost = self._world.ledger.lost - self._given_up
        return [state for state in self._world.stream.kept if state in lost]

    def _check_nothing_more_can_be_had(self, gap):
        """If the stream reaches the store, only the one command that it has a part of may be left."""
        entries = self._world.ledger.entries
        if entries and entries[-1][4] in self._world.stream.kept:
            times = {msgspec.json.decode(state)["at"] for state in self._missing()}
            require(len(times) <= 1, "recovery", f"it stopped short of the events at {times}: {gap}")

    def _settle_doubts(self):
        """Each is taken to have been settled in the lost history, so nothing more is paid."""
        world = self._world
        while world.wallet and (doubts := find_losses(world.disks.store, world.disks.read_models).in_doubt):
            one, body = doubts[0], {"id": f"doubt-{world.counts['doubt settled']}", "reason": "settled"}
            if one.round:
                self._send(f"player.{one.player}.{one.table}.take_down", {"id": body["id"], "all": True})
                subject, body = f"operator.{one.table}.void", body | {"round": one.round, "refund": False}
            else:
                subject, body = f"cashier.{one.player}.write_off", body | {"ref": one.refs[0]}
            self._send(subject, body)
            world.counts["doubt settled"] += 1
            world.sleep(0.1)

    def _send(self, subject, body):
        self._world.bus.request(command_request(f"craps.v1.{subject}", msgspec.json.encode(body)), 1)
