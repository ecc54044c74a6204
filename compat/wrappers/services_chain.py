"""craps.services.chain, as released."""

from ...services.store.codec import TOPICS, decode_event
from ...services.store.hash_chain import NO_LINK, follows, link_of, seal

__all__ = ["NO_LINK", "TOPICS", "decode_event", "follows", "link_of", "seal"]
