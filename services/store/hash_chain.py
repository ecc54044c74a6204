"""An event as it is stored, replied and published: compact JSON whose last field is its hash link.

link = SHA-256(the previous link in hex, then the event's JSON without its link); the first follows 64 zeros.
"""

from hashlib import sha256
from typing import Final

import msgspec

NO_LINK: Final = b"0" * 64
LINK_BYTES: Final = len(b',"link":""}') + 64

_encode = msgspec.json.Encoder().encode


def seal(event: msgspec.Struct, previous: bytes) -> tuple[bytes, bytes]:
    """The event's JSON with its link, and that link."""
    body = _encode(event)
    link = sha256(previous + body).hexdigest().encode()
    return b'%b,"link":"%b"}' % (body[:-1], link), link


def link_of(state: bytes) -> bytes:
    return state[-66:-2]


def follows(state: bytes, previous: bytes) -> bool:
    """Whether these bytes are an event that was sealed after `previous`, unchanged."""
    link = sha256(b"%b%b}" % (previous, state[:-LINK_BYTES])).hexdigest().encode()
    return state[-LINK_BYTES:] == b',"link":"%b"}' % link
