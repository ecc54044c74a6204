"""The signed log's part in an audit: its latest checkpoint, and proofs against that."""

import os
import time
from pathlib import Path
from typing import Final

from ....domain.clock import seconds_between
from ...audit.signature import NOT_COVERED, Attestation, SignedLog
from ...runtime.clock import now
from ...runtime.errors import DamageError
from ...store import EventStore
from .log import inclusions
from .signing_keys import VARIABLE, SigningKeys
from .status import WAIT_SECONDS, SigningStatus, signing_status

_POLL_SECONDS: Final = 0.05


class StoredLog(SignedLog):
    def latest(self, store: EventStore) -> tuple[str | None, str | None, str | None]:
        status = signing_status(store)
        return status.note, status.key, status.fault

    def attest(
        self, store: EventStore, stream: str, versions: list[int], wait_seconds: float
    ) -> Attestation | str:
        position = max(store.positions(stream, versions[-1:]).values(), default=0)
        try:
            status = _status_covering(store, position, wait_seconds)
        except DamageError as error:
            return str(error)
        if status.note is None or status.key is None or status.position < position:
            return status.reason or NOT_COVERED
        try:
            inclusion = list(inclusions(store, stream, versions, status.size))
        except DamageError:
            inclusion = []  # The check then says that the round is not in the checkpoint.
        return Attestation(status.note, status.key, inclusion)

    def sign(self, data: Path, text: str, key: str) -> str:
        return SigningKeys(data, os.environ.get(VARIABLE) or None).sign(text, key)


def _status_covering(store: EventStore, position: int, wait_seconds: float) -> SigningStatus:
    began = time.monotonic()
    while (status := signing_status(store)).may_yet_cover(position):
        patience = wait_seconds
        if not status.started:  # It may be starting beside a live worker, or may not be configured at all.
            pulse = store.last_pulse() if store.database.has_table("signed_checkpoints") else ""
            is_served = pulse and abs(seconds_between(pulse, now())) < WAIT_SECONDS
            patience = min(wait_seconds, WAIT_SECONDS) if is_served else 0
        if time.monotonic() - began >= patience:
            break
        time.sleep(_POLL_SECONDS)
    return status


SIGNED_LOG: Final = StoredLog()
