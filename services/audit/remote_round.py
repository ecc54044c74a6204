"""Fetching a round and its proofs over NATS. The caller checks them itself, and takes no verdict on trust."""

import asyncio
import time
from typing import Any

import msgspec

from ..client import Client, Refused
from ..messages.checkpoints import MAX_INCLUSIONS, Inclusion, Inclusions
from ..people.money import Currency
from .notes import Note, parse_declaration
from .round_record import Checked, Record, check
from .signature import NOT_COVERED, Attestation, versions_to_prove


async def _ask(craps: Client, *query: str, **body: object) -> dict[str, Any]:
    return await craps.query(*query, body=msgspec.json.encode(body))


async def fetch_round(
    craps: Client, table: str, round: int, wait_seconds: float, player: str | None, *, declared: bool
) -> tuple[Checked, Attestation | str, str | None, Note | str]:
    """The round, its attestation, its table's name and its declaration. A str says why one is missing."""
    record = await _fetch_record(craps, table, round)
    attestation = await _fetch_attestation(craps, record, wait_seconds)
    declaration: Note | str = "it was not asked for"
    try:
        if declared:
            asked = {"round": round, "through": max(record.states), "player": player}
            declaration = parse_declaration((await _ask(craps, "declaration", table, **asked))["note"])
    except Refused as refusal:
        declaration = refusal.message
    return check(record), attestation, (await craps.table(table)).labels.get("name"), declaration


async def _fetch_record(craps: Client, table: str, round: int) -> Record:
    states: dict[int, bytes] = {}
    links: dict[int, bytes] = {}
    after = None
    while True:
        page = await _ask(craps, "round_record", table, round=round, after=after)
        # Compact JSON in the order that it came in is the very bytes that were hashed.
        states |= {int(version): msgspec.json.encode(event) for version, event in page["events"].items()}
        links |= {int(version): link.encode() for version, link in page["links"].items()}
        if (after := page["next"]) is None:
            break
    health = await _ask(craps, "health")
    currency = Currency(health["currency"], health["decimals"]) if health.get("currency") else None
    return Record(table, round, states.pop(1), states, links, currency)


async def _fetch_attestation(craps: Client, record: Record, wait_seconds: float) -> Attestation | str:
    versions, deadline = versions_to_prove(record), time.monotonic() + wait_seconds
    while True:
        try:
            latest = await craps.checkpoint()
        except Refused as refusal:
            return refusal.message
        size = Note.parse(latest.note).head.size
        if await _proofs(craps, record.table, versions[-1:], size):
            return Attestation(latest.note, latest.key, await _proofs(craps, record.table, versions, size))
        if latest.stopped or time.monotonic() >= deadline:
            return f"the signer has stopped: {latest.stopped}" if latest.stopped else NOT_COVERED
        await asyncio.sleep(0.2)


async def _proofs(craps: Client, table: str, versions: list[int], size: int) -> list[Inclusion]:
    found: list[Inclusion] = []
    while wanted := versions[len(found) : len(found) + MAX_INCLUSIONS]:
        page = msgspec.convert(await _ask(craps, "inclusion", table, versions=wanted, size=size), Inclusions)
        if not page.proofs:
            break
        found += page.proofs
    return found
