"""What can go wrong in a call, apart from a refusal."""

from ...domain.clock import Time
from .results import Result


class ClientError(Exception):
    """The base of everything that the client raises."""


class Unreachable(ClientError):
    """NATS, the backend or the event stream did not answer. Nothing was changed."""


class NotAllowed(ClientError):
    """This NATS login may not use the subject."""


class OutcomeUnknown(ClientError):
    """The command may or may not have been carried out. Send it again with this `id`, and no other."""

    def __init__(self, subject: str, id: str, body: bytes, reason: str) -> None:
        super().__init__(subject, id, body, reason)
        self.subject, self.id, self.body, self.reason = subject, id, body, reason

    def __str__(self) -> str:
        cure = f"send it again with the id {self.id}"
        return f"the outcome of {self.subject} is unknown ({self.reason}): {cure}"


class Unfair(ClientError):
    """A seed or a roll does not match what was promised. A command was carried out: see `result`."""

    result: Result | None = None

    def __init__(self, table: str, round: int, problem: str, promised_at: Time = "") -> None:
        super().__init__(table, round, problem)
        self.table, self.round, self.problem = table, round, problem
        self.promised_at = promised_at  # When the commitment was seen, if the problem rests on one.

    def __str__(self) -> str:
        return f"round {self.round} at {self.table}: {self.problem}"


class EventsLost(ClientError):
    """The stream dropped events that a feed had not read, and the feed cannot get them from the store."""

    def __init__(self, consumer: str, sequences: range, cure: str) -> None:
        super().__init__(consumer, sequences, cure)
        self.consumer, self.sequences, self.cure = consumer, sequences, cure

    def __str__(self) -> str:
        lost = f"messages {self.sequences[0]:,} to {self.sequences[-1]:,}"
        return f"the stream dropped its {lost} before the consumer {self.consumer} read them. {self.cure}"
