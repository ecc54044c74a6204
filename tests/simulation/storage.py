"""The real SQLite store in memory, and each thread's unreliable link to it."""

import sqlite3
from contextlib import contextmanager, suppress
from functools import cache

from eventsourcing.sqlite import SQLiteConnection

from craps.services.store import ConflictError, EventStore, ReadModelStore, StoreError, sqlite
from craps.services.store.sqlite_log import SQLiteEventLog

LOCK_SECONDS = 4
CONNECT_SECONDS = 2


class Memory(SQLiteEventLog, sqlite.SQLiteReadModels):
    """A database that never fails and takes no time: for the checks, and under every link."""

    def __init__(self, *, durable, image=None, connection=None):
        self.description, self.durable = "the simulated database", durable
        self._session = sqlite._Session if durable else sqlite._ReadModelSession
        self.connection: SQLiteConnection = (
            connection or sqlite._Pool(db_name=":memory:")._create_connection()
        )
        self.raw = self.connection._sqlite_conn
        if image:
            image.raw.backup(self.raw)

    @contextmanager
    def _connect(self):
        yield self.connection

    def _after_commit(self):
        """Memory has no write-ahead log."""


@cache
def empty_images():
    events, read_models = Memory(durable=True), Memory(durable=False)
    ReadModelStore(read_models).prepare(EventStore(events, create=True))
    return events, read_models


class Disks:
    def __init__(self):
        events, read_models = empty_images()
        self.store = EventStore(Memory(durable=True, image=events))
        self.read_models = ReadModelStore(Memory(durable=False, image=read_models))
        self.on_commit = None
        self.down = False
        self.locked_by = None
        self.restores = 0

    @property
    def in_transaction(self):
        return self.store.database.raw.in_transaction or self.read_models.database.raw.in_transaction

    def commit(self, rows, author, skip=0):
        if skip:  # As PostgreSQL's sequence does after a roll-back.
            first = rows[0]
            values = first.originator_id, first.originator_version, first.topic, first.state
            position = self.store.head() + 1 + skip
            with self.store.database.writing() as session:
                columns = "rowid, originator_id, originator_version, topic, state"
                session.execute(
                    f"INSERT INTO stored_events ({columns}) VALUES (?,?,?,?,?)", position, *values
                )
                session.insert(rows[1:])
        else:
            self.store.append(rows)
        self.on_commit(author)

    def back_up(self):
        return Memory(durable=True, image=self.store.database), Memory(
            durable=False, image=self.read_models.database
        )

    def restore(self, events, read_models=None):
        self.restores += 1
        events.raw.backup(self.store.database.raw)
        if read_models:
            read_models.raw.backup(self.read_models.database.raw)
        self.store = EventStore(self.store.database)

    def go_back_to_format_1(self):
        raw = self.store.database.raw
        tables = {name for (name,) in raw.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
        for name in tables - {"stored_events", "snapshots", "store_format", "pulse"}:
            raw.execute(f"DROP TABLE {name}")
        raw.execute("UPDATE store_format SET version = 1")

    def close(self):
        self.store.database.raw.close()
        self.read_models.database.raw.close()


class Link(Memory):
    """Other threads run before and after each call. Any call may fail, stall, or be its process's last."""

    def __init__(self, world, process, target):
        super().__init__(durable=target.durable, connection=target.connection)
        self._world, self._process, self._disks = world, process, world.disks
        self._strikes = world.faults.strikes

    def _travel(self):
        world, restores = self._world, self._disks.restores
        if self._strikes("worker crashed at a call"):
            self._process.crash()
        stalled = self._strikes("database call stalled")
        seconds = world.random.choice((0.5, 2, 7, 12)) if stalled else world.random.random() * world.latency
        world.stalled_until = max(world.stalled_until, world.now + seconds)
        world.sleep(seconds)
        if self._disks.down and world.random.random() < 0.4:
            world.sleep(CONNECT_SECONDS)  # A database that is down need not say so at once.
            raise StoreError("the connection timed out")
        if self._disks.down or self._disks.restores != restores or self._strikes("database call failed"):
            raise StoreError("the connection was lost")

    @contextmanager
    def _connect(self):
        alone = self._disks.in_transaction  # The threads share one connection, so a transaction is one step.
        if not alone:
            self._travel()
        yield self.connection
        if not alone:
            self._travel()

    @contextmanager
    def writing(self):
        with super().writing() as session:
            yield session
            if self._strikes("commit failed"):
                raise sqlite3.OperationalError("database or disk is full")

    changing_schema = writing

    @contextmanager
    def locked(self):
        """For a roll-forward, whose rows have no author."""
        self._travel()
        self._wait_for_lock()
        with self._disks.store.database.writing() as session:
            yield session
            if self._strikes("commit failed"):
                raise sqlite3.OperationalError("database or disk is full")
        self._disks.on_commit(None)
        if self._strikes("worker crashed after a commit"):
            self._process.crash()
        self._travel()

    def append_alone(self, decide):
        self._travel()
        self._wait_for_lock()
        self._disks.locked_by = self
        self._world.counts["append with the others locked out"] += 1
        try:
            if rows := decide():
                self.append(rows)
        finally:
            self._disks.locked_by = None

    def _wait_for_lock(self):
        give_up = self._world.now + LOCK_SECONDS
        while self._disks.locked_by not in (None, self):
            if self._world.now > give_up or self._disks.down:
                raise StoreError("database is locked")
            self._world.sleep(0.05)

    def append(self, rows, expected=None):
        world, author, rows = self._world, self._process.author(), list(rows)
        self._travel()
        self._wait_for_lock()
        if expected and self._disks.store.versions([*expected]) != {s: v for s, v in expected.items() if v}:
            raise ConflictError("a stream is not at the expected version")
        if self._strikes("commit failed"):
            raise StoreError("database or disk is full")
        if self._strikes("commit landed after its error"):
            self._commit_later(rows, author)
            raise StoreError("the connection was lost")
        self._disks.commit(rows, author, skip=3 * (world.postgres and self._strikes("positions skipped")))
        if self._strikes("worker crashed after a commit"):
            self._process.crash()
        self._travel()
        if self._strikes("commit's answer lost"):
            raise StoreError("the connection was lost")
        if self._strikes("commit reported as a conflict"):
            raise ConflictError("a retry met its own rows")

    def _commit_later(self, rows, author):
        disks, restores = self._disks, self._disks.restores

        def land():
            if disks.restores == restores and not disks.locked_by and not disks.down:
                with suppress(ConflictError):
                    disks.commit(rows, author)

        self._world.scheduler.after(self._world.random.random() * 0.3, land)

    def server_time(self):
        return self._world.time(self._world.database_skew) if self._world.postgres else None

    def server_id(self):
        with self._connect():
            return str(self._disks.restores)
