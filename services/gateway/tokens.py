"""Authentication: from a bearer token to the player that it stands for."""

import asyncio
import time
from pathlib import Path
from typing import Any, Final

import jwt
import structlog
from msgspec import Struct

from ..client.player_ids import player_id
from ..runtime.errors import SetupError
from .errors import Denial
from .settings import TokenSettings

MAX_NAME_LENGTH: Final = 64
KEY_SET_SECONDS: Final = 300
_REFETCH_SECONDS: Final = 10  # Tokens with made-up key ids must not flood the identity provider.
_LEAST_SECRET_BYTES: Final = 32  # RFC 7518, section 3.2.
_ISSUER_AHEAD_SECONDS: Final = 30
_UNREADABLE: Final = (jwt.PyJWTError, OSError, ValueError, AttributeError, TypeError)
_PUBLIC_KEY_TYPES: Final = ("RSA", "EC", "OKP")

log = structlog.get_logger()


class Identity(Struct, frozen=True):
    player: str
    name: str | None
    expires: float  # In seconds since 1970.


class KeySet:
    """An identity provider's public keys. They are read again now and then, and kept if that fails."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._refreshing = asyncio.Lock()
        self._read_at = time.monotonic()
        try:
            self._keys = self._read()
        except _UNREADABLE as error:
            raise SetupError(f"--jwks: cannot read the key set: {error}", status=2) from None

    def _read(self) -> list[jwt.PyJWK]:
        if "://" in self._source:
            found = jwt.PyJWKClient(self._source, cache_jwk_set=False, timeout=5).get_jwk_set()
        else:
            found = jwt.PyJWKSet.from_json(Path(self._source).read_text("utf-8-sig"))
        keys = [k for k in found.keys if k.key_type in _PUBLIC_KEY_TYPES and k.public_key_use != "enc"]
        if not keys:
            raise ValueError("it has no public key for signatures")
        return keys

    def _find(self, key_id: object) -> jwt.PyJWK | None:
        if key_id is None and len(self._keys) == 1:
            return self._keys[0]
        return next((key for key in self._keys if key.key_id == key_id), None)

    async def key(self, key_id: object) -> jwt.PyJWK | None:
        known = self._find(key_id)
        if known and (self._refreshing.locked() or time.monotonic() < self._read_at + KEY_SET_SECONDS):
            return known
        async with self._refreshing:
            if time.monotonic() >= self._read_at + _REFETCH_SECONDS:
                try:
                    self._keys = await asyncio.to_thread(self._read)
                except _UNREADABLE as error:
                    log.warning("the key set cannot be read, so the old keys stay", error=str(error))
                self._read_at = time.monotonic()
        return self._find(key_id)


class Authenticator:
    """Checks JWTs. The key fixes the algorithm, so a token cannot choose a weaker one."""

    def __init__(self, settings: TokenSettings) -> None:
        if bool(settings.secret) == bool(settings.jwks):
            raise SetupError("give either CRAPS_JWT_SECRET or --jwks, to check tokens with", status=2)
        if settings.secret and len(settings.secret.encode()) < _LEAST_SECRET_BYTES:
            log.warning(f"CRAPS_JWT_SECRET is under {_LEAST_SECRET_BYTES} bytes, and could be guessed")
        if settings.jwks and not settings.audience:
            log.warning("without --jwt-audience, only tokens that name no audience are accepted")
        self._settings = settings
        self._key_set = KeySet(settings.jwks) if settings.jwks else None

    async def identify(self, authorization: str) -> Identity:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer" or not token.strip():
            raise Denial("unauthorized", "send a token, as `Authorization: Bearer <token>`")
        try:
            claims = await self._claims(token.strip())
            subject, name, expires = claims["sub"], claims.get("name"), float(claims["exp"])
            if expires <= time.time():  # The leeway is for `iat` and `nbf` only.
                raise jwt.ExpiredSignatureError
            if not subject:
                raise jwt.MissingRequiredClaimError("sub")
            player = player_id(subject, self._settings.player_id_key)
        except (jwt.PyJWTError, ValueError, TypeError, OverflowError, RecursionError) as error:
            raise Denial("unauthorized", _reason(error)) from None
        shown = name[:MAX_NAME_LENGTH].encode(errors="replace").decode() if isinstance(name, str) else None
        return Identity(player, shown, expires)

    async def _claims(self, token: str) -> dict[str, Any]:
        key: jwt.PyJWK | str | None = self._settings.secret
        if self._key_set:
            key = await self._key_set.key(jwt.get_unverified_header(token).get("kid"))
        if key is None:
            raise jwt.InvalidSignatureError
        return jwt.decode(
            token,
            key,
            algorithms=["HS256" if isinstance(key, str) else key.algorithm_name],
            issuer=self._settings.issuer,
            audience=self._settings.audience,
            leeway=_ISSUER_AHEAD_SECONDS,
            options={"require": ["sub", "exp"]},
        )


def _reason(error: Exception) -> str:
    """In our own words, since the library's can quote the token."""
    match error:
        case jwt.ExpiredSignatureError():
            return "the token has expired"
        case jwt.ImmatureSignatureError():
            return "the token is not valid yet"
        case jwt.MissingRequiredClaimError():
            return f"the token has no `{error.claim}`"
        case jwt.InvalidAudienceError():
            return "the token's `aud` is not this gateway's --jwt-audience"
        case jwt.InvalidIssuerError():
            return "the token's `iss` is not this gateway's --jwt-issuer"
        case jwt.InvalidSignatureError() | jwt.InvalidAlgorithmError():
            return "the token is not signed with a key that this gateway trusts"
    return "the token is not a well-formed JWT"
