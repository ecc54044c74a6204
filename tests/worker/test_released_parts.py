"""A program that put a worker together from the parts of release 1.0 still serves."""

import asyncio

from craps.services.bus.access import connect
from craps.services.bus.connection import Connection
from craps.services.bus.desk import Desk
from craps.services.bus.jetstream import JetStream
from craps.services.bus.peers import Peers
from craps.services.following import Projections, Relaying, Timing, keep_running
from craps.services.guard import Guard
from craps.services.queries import Sources
from craps.services.settings import NatsAccess, Settings, StreamSettings
from craps.services.tally import Tally
from craps.services.worker import Worker
from tests.store.house import PASS_LINE
from tests.support.play import RULEBOOKS
from tests.worker.in_process import calling

ROLES = ("commands", "projections", "relay", "timers")


async def check_every_role_works(url):
    async with calling(url) as caller:
        expired = await caller.nats.subscribe("craps.v1.event.table.t.RoundExpired")
        await caller.must("cashier.ann.deposit", amount=30)
        await caller.must("operator.t.open", rulebook="vault", vault=999, rules={"idle_seconds": 1})
        await caller.must("player.ann.t.bet", bets=PASS_LINE)
        await expired.next_msg(30)
        assert (await caller.ask("query.bankroll.ann"))["balance"] == 20


async def test_the_released_worker(nats_server, new_house):
    house = new_house("data")
    worker = Worker(Settings(nats=NatsAccess((nats_server.url,))), ROLES, house.store, house.views)
    await worker.connect()
    await worker.take_commands(RULEBOOKS, house.keyring)
    await worker.follow()
    await worker.show_itself()
    running = asyncio.create_task(worker.run())
    await check_every_role_works(nats_server.url)
    running.cancel()
    await asyncio.wait([running])


async def test_the_released_parts_of_a_worker(nats_server, new_house):
    house, connection = new_house("data"), Connection()
    store, views = house.store, house.views
    views.prepare(store)
    await connect(connection, NatsAccess((nats_server.url,)), "test")
    peers, stream = Peers(connection), JetStream(connection, StreamSettings())
    desk = Desk(connection, peers, house.engine, Sources(store, views), Tally(), 100)
    guard = Guard(store, stream, lambda reason: setattr(desk, "closed", reason))
    peers.roles, peers.on_echo, desk.on_trouble = lambda: frozenset(ROLES), desk.pulse, guard.doubt
    projections = Projections(store, views, connection, peers)
    for part in (peers, desk, projections):
        await part.start()
    parts = guard, projections, Relaying(store, views, stream, peers), Timing(store, views, connection, peers)
    loops = peers.run(), desk.watch(), *(keep_running("a part", part.step) for part in parts)
    tasks = [asyncio.create_task(loop) for loop in loops]
    await check_every_role_works(nats_server.url)
    assert desk.ready and peers.alone
    await desk.drain()
    for task in tasks:
        task.cancel()
    await connection.close()
