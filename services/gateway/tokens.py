"""Authentication, as RFC 8725 has it: who signed a token, whose it is, for which app, and of which kind."""

import asyncio
import json
import os
import re
import time
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from typing import Any, Final
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

import jwt
import structlog
from jwt.types import Options
from msgspec import Struct

from ..client.player_ids import player_id
from ..runtime.errors import SetupError
from .errors import Denial
from .limits import SharedReads
from .settings import TokenSettings

KEY_SET_SECONDS: Final = 300
MAX_KEY_SET_BYTES: Final = 2**20
_REREAD_SECONDS: Final = 2  # Tokens with made-up key ids must not flood the provider.
_READ_SECONDS: Final = 5
_LEAST_SECRET_BYTES: Final = 32  # RFC 7518, section 3.2.
_RSA: Final = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512")
_PRIVATE_HOST: Final = re.compile(
    r"[\w-]+|::1|.*\.(localhost|local|internal|svc)|(127\.\d+|10\.\d+|192\.168|172\.(1[6-9]|2\d|3[01]))\.\d+\.\d+"
)
MAX_NAME_LENGTH: Final = 64
_ISSUER_AHEAD_SECONDS: Final = 30
# The library would refuse a token with no `aud`, and a `sub` or a `jti` that is a number.
_OPTIONS: Final[Options] = {
    "require": ["sub", "exp"],
    "verify_aud": False,
    "verify_sub": False,
    "verify_jti": False,
}
# Keycloak's `typ` and Cognito's `token_use`, for example, say what a token is for.
_KIND_CLAIMS: Final = ("typ", "token_use", "token_type")
_SIGN_IN_KINDS: Final = ("bearer", "access", "access_token", "id", "id_token", "jwt")
# In our own words, since the library's can quote the token.
_REASONS: Final[dict[type[Exception], str]] = {
    jwt.ExpiredSignatureError: "the token has expired",
    jwt.ImmatureSignatureError: "the token is not valid yet",
    jwt.InvalidIssuerError: "the token's `iss` is not this gateway's --jwt-issuer, to the last slash",
    jwt.InvalidSignatureError: "the token is not signed with a key that this gateway trusts",
}

log = structlog.get_logger()


class Secret:
    """For HS256. A line break at its end may be part of it or not, so either will do."""

    algorithms = ("HS256",)

    def __init__(self, secret: bytes) -> None:
        if len(secret.strip()) < _LEAST_SECRET_BYTES:
            cure = "make one with `openssl rand -hex 32`"
            raise SetupError(f"CRAPS_JWT_SECRET is under {_LEAST_SECRET_BYTES} bytes: {cure}", status=2)
        try:
            jwt.encode({}, secret)
        except jwt.InvalidKeyError:
            raise SetupError("CRAPS_JWT_SECRET holds a public key or a JWK: use --jwks", status=2) from None
        self._spellings = list(dict.fromkeys([secret.strip(), secret]))

    async def candidates(self, header: dict[str, Any], *, fresh: bool) -> list[bytes]:
        return [] if fresh else self._spellings


class _UnusableError(ValueError):
    """The key set was read, and it is wrong."""


def _check_url(url: str) -> None:
    parts = urlsplit(url)
    if parts.scheme != "https" and not (
        parts.scheme == "http" and _PRIVATE_HOST.fullmatch(parts.hostname or "")
    ):
        raise _UnusableError("anyone on the way to its URL could put in keys of their own: use https://")


class _SafeRedirects(HTTPRedirectHandler):
    def redirect_request(self, *args: Any) -> Request | None:
        _check_url(args[-1])
        return super().redirect_request(*args)


def _signing_keys(document: Any) -> list[jwt.PyJWK]:
    """One for each algorithm that a key may be used with. Other kinds of key are passed over (RFC 7517)."""
    listed = document.get("keys") if isinstance(document, dict) else None
    if not isinstance(listed, list):
        raise _UnusableError("it has no list of `keys`: give the provider's `jwks_uri`")
    keys, faults = [], []
    for jwk in listed:
        if not isinstance(jwk, dict) or jwk.get("kty") not in ("RSA", "EC", "OKP") or jwk.get("use") == "enc":
            continue
        name = f"the key {str(jwk.get('kid', ''))[:80]!a}"
        if "d" in jwk:
            raise _UnusableError(f"{name} is a private key: publish only its public half")
        try:
            for algorithm in _RSA if jwk["kty"] == "RSA" and not jwk.get("alg") else [None]:
                key = jwt.PyJWK(jwk, algorithm)
                if key.Algorithm.check_key_length(key.key):
                    faults.append(f"{name} is too short to be safe")
                    break
                keys.append(key)
        except (jwt.PyJWTError, TypeError):
            faults.append(f"{name} is damaged, or is not for signatures")
    if not keys:
        raise _UnusableError("; ".join(faults[:3]) or "it has no public key for signatures")
    if faults:
        log.warning("some keys of --jwks are passed over", reasons=faults[:3])
    return keys


class KeySet:
    """A provider's public keys, from a URL or a file. They are kept while they cannot be read again.

    PyJWT's own client follows no redirect, needs a `kid`, and fails in an outage once its copy is old.
    """

    algorithms = (*_RSA, "ES256", "ES256K", "ES384", "ES512", "EdDSA")

    def __init__(self, source: str) -> None:
        self._source, self._reads = source, SharedReads(_REREAD_SECONDS)
        self._keys: list[jwt.PyJWK] = []
        self._tried_at = time.monotonic()
        try:
            self._keys = self._read()
        except (OSError, HTTPException, ValueError) as error:
            if isinstance(error, _UnusableError) or "://" not in source:
                raise SetupError(f"--jwks: cannot use the key set: {error}", status=2) from None
            log.warning("the key set of --jwks cannot be read yet", reason=str(error))

    def _read(self) -> list[jwt.PyJWK]:
        if "://" in self._source:
            _check_url(self._source)
            request = Request(self._source, headers={"User-Agent": "craps-gateway"})  # Some refuse urllib's.
            opened = build_opener(_SafeRedirects).open(request, timeout=_READ_SECONDS)
        else:
            opened = Path(self._source).open("rb")  # noqa: SIM115
        with opened:
            text = opened.read(MAX_KEY_SET_BYTES)
        try:
            document = json.loads(text)
        except (ValueError, RecursionError):
            raise ValueError(f"it is not JSON of at most {MAX_KEY_SET_BYTES:,} bytes") from None
        return _signing_keys(document)

    async def _read_again(self) -> bool:
        self._tried_at = time.monotonic()
        try:
            self._keys = await asyncio.wait_for(asyncio.to_thread(self._read), _READ_SECONDS)
        except (OSError, HTTPException, ValueError) as error:
            log.warning("the key set of --jwks cannot be read, so the old keys stay", reason=str(error))
            return False
        return True

    async def candidates(self, header: dict[str, Any], *, fresh: bool) -> list[jwt.PyJWK]:
        """The keys that may have signed a token. `fresh` ones are read after this call began."""
        is_due = fresh or time.monotonic() > self._tried_at + KEY_SET_SECONDS
        if is_due and not await self._reads.share("keys", self._read_again) and fresh:
            raise Denial("unavailable", "the sign-in provider's keys cannot be read just now: try again")
        named = (key for key in self._keys if header.get("kid") in (None, key.key_id) or not key.key_id)
        return [key for key in named if key.algorithm_name == header["alg"]]


class Identity(Struct, frozen=True):
    player: str
    name: str | None
    expires: float  # In seconds since 1970.


def bearer_token(authorization: str) -> str | None:
    """Another scheme, such as Basic, is for a proxy in front."""
    scheme, _, token = authorization.partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


class Authenticator:
    """Checks JWTs. If there is a key set, the secret signs nobody in."""

    def __init__(self, settings: TokenSettings) -> None:
        if not (settings.secret or settings.jwks):
            raise SetupError("give either CRAPS_JWT_SECRET or --jwks, to check tokens with", status=2)
        if settings.jwks and not (settings.issuer and settings.audience):
            why = "a provider signs other tenants' and other apps' tokens with the same keys"
            raise SetupError(f"--jwks needs --jwt-issuer and --jwt-audience, since {why}", status=2)
        self._settings = settings
        self._keys = KeySet(settings.jwks) if settings.jwks else Secret(os.fsencode(settings.secret or ""))

    async def identify(self, token: str | None) -> Identity:
        """Raises Denial: `unauthorized` for a wrong token, `unavailable` if it cannot be checked just now."""
        if not token:
            raise Denial("unauthorized", "send a token, as `Authorization: Bearer <token>`")
        try:
            header = jwt.get_unverified_header(token)
            claims = await self._signed_claims(token, header)
            subject, name, expires = claims["sub"], claims.get("name"), float(claims["exp"])
            if expires <= time.time():  # The leeway is for `iat` and `nbf` only.
                raise jwt.ExpiredSignatureError
            if type(subject) not in (str, int) or subject == "":
                raise Denial("unauthorized", "the token's `sub` must be a text or a whole number")
            self._check_app(claims)
            _check_kind(header, claims)
            player = player_id(str(subject), self._settings.player_id_key)
        except jwt.MissingRequiredClaimError as error:
            raise Denial("unauthorized", f"the token has no `{error.claim}`") from None
        except (jwt.PyJWTError, ValueError, TypeError, OverflowError, RecursionError) as error:
            reason = _REASONS.get(type(error), "the token is not a well-formed JWT")
            raise Denial("unauthorized", reason) from None
        shown = name[:MAX_NAME_LENGTH].encode(errors="replace").decode() if isinstance(name, str) else None
        return Identity(player, shown, expires)

    async def _signed_claims(self, token: str, header: dict[str, Any]) -> dict[str, Any]:
        if header.get("alg") not in self._keys.algorithms:
            raise jwt.InvalidSignatureError
        for fresh in (False, True):  # Its key may be newer than our copy of the set.
            for key in await self._keys.candidates(header, fresh=fresh):
                with suppress(jwt.InvalidSignatureError, jwt.InvalidAlgorithmError):
                    return jwt.decode(
                        token,
                        key,
                        algorithms=self._keys.algorithms,
                        issuer=self._settings.issuer,
                        leeway=_ISSUER_AHEAD_SECONDS,
                        options=_OPTIONS,
                    )
        raise jwt.InvalidSignatureError

    def _check_app(self, claims: dict[str, Any]) -> None:
        """Some access tokens have no `aud`, and name only the app that they were given to."""
        ours, named = self._settings.audience, claims.get("aud")
        if not (ours or named):
            return
        named = named or claims.get("client_id") or claims.get("azp")
        if not ours or ours not in (named if isinstance(named, list) else [named]):
            message = "the token's `aud` (or without one, `client_id` or `azp`) is not the --jwt-audience"
            raise Denial("unauthorized", message)


def _check_kind(header: dict[str, Any], claims: dict[str, Any]) -> None:
    """A provider's keys also sign logout, refresh and machines' tokens, which have a `sub` too."""
    media_type = str(header.get("typ")).lower().removeprefix("application/")
    kinds = (str(claims[name]).lower() for name in _KIND_CLAIMS if name in claims)
    if (
        (media_type.endswith("+jwt") and media_type != "at+jwt")
        or isinstance(claims.get("events"), dict)
        or any(kind not in _SIGN_IN_KINDS for kind in kinds)
    ):
        raise Denial("unauthorized", "the token is of another kind than an ID token or an access token")
    app = claims.get("client_id") or claims.get("azp")
    if claims.get("idtyp") == "app" or (app and claims["sub"] in (app, f"{app}@clients")):
        raise Denial("unauthorized", "the token stands for an app, and not for a person")
