"""Sign-in providers, as mocks on loopback. Each token has the claims that its provider documents."""

import asyncio
import json
import re
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from craps.services.client import player_id
from craps.services.gateway import tokens
from craps.services.gateway.errors import Denial
from craps.services.gateway.settings import TokenSettings
from craps.services.gateway.tokens import Authenticator
from craps.services.runtime.errors import SetupError
from tests.support.gateway import ID_KEY, KEYS, SECRET, GatewayServer, token_for

SIGNERS = {
    "rsa": rsa.generate_private_key(65537, 2048),
    "next": rsa.generate_private_key(65537, 2048),
    "ec": ec.generate_private_key(ec.SECP256R1()),
}
LOGOUT = {"events": {"http://schemas.openid.net/event/backchannel-logout": {}}, "sid": "s"}
# The issuer, the audience, then what signs in, and what must not. `header` is not a claim.
PROVIDERS = {
    "Auth0": (
        "https://us.auth0.example/",
        "https://craps.example",
        [
            {"aud": ["https://craps.example", "https://us.auth0.example/userinfo"], "azp": "spa"},
            {"aud": "https://craps.example", "client_id": "spa", "header": {"typ": "at+jwt"}},
        ],
        [
            {"aud": "https://shop.example", "azp": "https://craps.example"},
            {"aud": "https://craps.example", "azp": "cron", "sub": "cron@clients"},
            {"aud": "https://craps.example", **LOGOUT},
        ],
    ),
    "Cognito": (
        "https://cognito.example/eu-west-1_A",
        "app",
        [{"token_use": "access", "client_id": "app"}, {"token_use": "id", "aud": "app"}],
        [
            {"token_use": "access", "client_id": "shop"},
            {"token_use": "access", "client_id": "app", "sub": "app"},
        ],
    ),
    "Entra ID": (
        "https://entra.example/ours/v2.0",
        "api",
        [{"aud": "api", "azp": "spa", "tid": "ours", "scp": "play", "ver": "2.0"}],
        [
            {"aud": "api", "iss": "https://entra.example/theirs/v2.0", "tid": "theirs"},
            {"aud": "api", "azp": "cron", "idtyp": "app"},
        ],
    ),
    "Firebase": (
        "https://securetoken.example/ours",
        "ours",
        [{"aud": "ours", "user_id": "ann", "auth_time": 1, "firebase": {"sign_in_provider": "password"}}],
        [{"aud": "theirs", "iss": "https://securetoken.example/theirs"}],
    ),
    "Keycloak": (
        "https://keycloak.example/realms/ours",
        "craps",
        [
            {"typ": "Bearer", "azp": "craps"},
            {"typ": "Bearer", "aud": ["craps", "account"], "azp": "spa"},
            {"typ": "ID", "aud": "craps", "azp": "craps"},
        ],
        [
            {"typ": "Bearer", "aud": "account", "azp": "shop"},
            {"typ": "Refresh", "azp": "craps"},
            {"typ": "Logout", "aud": "craps", **LOGOUT},
            {"aud": "craps", "header": {"typ": "logout+jwt"}},
        ],
    ),
    "Supabase": (
        "https://ours.supabase.example/auth/v1",
        "authenticated",
        [{"aud": "authenticated", "role": "authenticated", "aal": "aal1", "signer": "ec"}],
        [{"aud": "anon", "role": "anon", "signer": "ec"}, {"role": "service_role", "signer": "ec"}],
    ),
}


def jwk(name, key=None, **more):
    algorithm = jwt.algorithms.ECAlgorithm if name == "ec" else jwt.algorithms.RSAAlgorithm
    return algorithm.to_jwk(key or SIGNERS[name].public_key(), as_dict=True) | {"kid": name, **more}


def token(signer="rsa", algorithm=None, header=None, kid=True, **claims):
    claims = {"sub": "ann", "iat": int(time.time()), "exp": int(time.time()) + 3600} | claims
    header = {"kid": signer} | (header or {}) if kid else None
    return jwt.encode(claims, SIGNERS[signer], algorithm or ("ES256" if signer == "ec" else "RS256"), header)


def ours(*args, **claims):
    return token(*args, **{"iss": "us", "aud": "craps"} | claims)


class Provider(ThreadingHTTPServer):
    """It serves `keys` at `url`. /moved redirects there, and /picky turns urllib's User-Agent away."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            provider = self.server
            if self.path == "/moved":
                self.send_response(302)
                self.send_header("Location", provider.url)
                return self.end_headers()
            provider.reads += 1
            if provider.down or (self.path == "/picky" and "urllib" in self.headers["User-Agent"]):
                return self.send_error(503 if provider.down else 403)
            self.send_response(200)
            self.end_headers()
            return self.wfile.write(json.dumps({"keys": provider.keys}).encode())

        def log_message(self, *_):
            pass

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/keys"
        self.keys, self.down, self.reads = [jwk("rsa"), jwk("ec")], False, 0

    def gate(self, issuer="us", audience="craps", path="keys"):
        """Gives the status that a token gets."""
        url = self.url.replace("keys", path)
        identify = Authenticator(TokenSettings(SECRET, url, issuer, audience, ID_KEY)).identify

        async def status(token):
            try:
                assert (await identify(token)).player == player_id("ann", ID_KEY)
            except Denial as denial:
                return denial.status
            return 200

        return status


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setattr(tokens, "_REREAD_SECONDS", 0.01)
    with Provider() as provider:
        Thread(target=provider.serve_forever, args=(0.01,), daemon=True).start()
        yield provider
        provider.shutdown()


@pytest.mark.parametrize(
    ("name", "claims", "expected"),
    [
        (name, claims, expected)
        for name, (_, _, good, bad) in PROVIDERS.items()
        for tokens, expected in ((good, 200), (bad, 401))
        for claims in tokens
    ],
)
async def test_only_our_tenants_tokens_for_our_app_and_for_a_person_sign_in(provider, name, claims, expected):
    issuer, audience, *_ = PROVIDERS[name]
    assert await provider.gate(issuer, audience)(token(**{"iss": issuer} | claims)) == expected


@pytest.mark.parametrize("path", ["moved", "picky"])
async def test_a_provider_may_redirect_or_turn_urllib_away(provider, path):
    assert await provider.gate(path=path)(ours()) == 200


@pytest.mark.parametrize("given", [{"issuer": "us"}, {"audience": "craps"}])
def test_a_key_set_needs_an_issuer_and_an_audience(provider, given):
    with pytest.raises(SetupError, match="--jwt-issuer and --jwt-audience"):
        Authenticator(TokenSettings(jwks=provider.url, **given))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        pytest.param(ours(kid=False), 200, id="no kid"),
        pytest.param(ours("rsa", "PS256"), 200, id="PS256 with a key that names no alg"),
        pytest.param(ours("next", "PS256"), 401, id="PS256 with a key for RS256"),
        pytest.param(ours("ec"), 401, id="a key for encryption"),
        pytest.param(ours(header={"kid": "next"}), 401, id="another key's kid"),
        pytest.param(token_for("ann", iss="us", aud="craps"), 401, id="the shared secret"),
    ],
)
async def test_a_key_is_found_and_used_only_as_it_allows(provider, given, expected):
    provider.keys = [jwk("next", alg="RS256"), jwk("rsa"), jwk("ec", use="enc"), {"kty": "new", "kid": "x"}]
    assert await provider.gate()(given) == expected


async def test_a_rotation_and_an_outage_sign_nobody_out(provider, monkeypatch):
    provider.down = True
    status = provider.gate()
    assert await status(ours()) == 503
    provider.down = False
    assert await status(ours()) == 200

    provider.keys, provider.down = [jwk("next")], True
    assert [await status(ours()), await status(ours("next"))] == [200, 503]
    provider.down = False
    assert [await status(ours("next")), await status(ours())] == [200, 401]

    monkeypatch.setattr(tokens, "KEY_SET_SECONDS", 0)
    provider.keys, provider.down = [jwk("rsa")], True
    assert await status(ours("next")) == 200
    provider.down = False
    assert await status(ours("next")) == 401


async def test_made_up_key_ids_share_one_read(provider):
    status = provider.gate()
    found = await asyncio.gather(*(status(ours("ec", header={"kid": str(kid)})) for kid in range(50)))
    assert (set(found), provider.reads) == ({401}, 2)


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ("", "not JSON"),
        ({"jwks_uri": "elsewhere"}, "jwks_uri"),
        ({"keys": [1, {"kty": "oct", "k": "c2VjcmV0"}]}, "no public key"),
        ({"keys": [jwk("ec", SIGNERS["ec"])]}, "'ec' is a private key"),
        ({"keys": [jwk("ec", x="AAAA"), jwk("rsa", n=7)]}, "'ec' is damaged.*'rsa' is damaged"),
        ({"keys": [jwk("rsa", rsa.generate_private_key(65537, 1024).public_key())]}, "too short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_useless_key_set_is_refused_with_its_cause(tmp_path, saved, cause):
    (path := tmp_path / "keys.json").write_text(saved and json.dumps(saved), "utf-16")
    with pytest.raises(SetupError, match=f"--jwks: .*{cause}"):
        Authenticator(TokenSettings(None, str(path), "us", "craps"))


def test_keys_do_not_come_over_plain_http_from_a_public_host(provider, monkeypatch):
    """So that nothing leaves this machine, 127.0.0.1 is made to count as public, and `localhost` not."""
    assert not tokens._PRIVATE_HOST.fullmatch("login.example.com")
    assert all(
        map(tokens._PRIVATE_HOST.fullmatch, ["keycloak", "keycloak.auth.svc.cluster.local", "10.0.0.7"])
    )
    monkeypatch.setattr(tokens, "_PRIVATE_HOST", re.compile("localhost"))
    for url in (provider.url, f"http://localhost:{provider.server_port}/moved"):
        with pytest.raises(SetupError, match="https://"):
            Authenticator(TokenSettings(None, url, "us", "craps"))
    assert provider.reads == 0


def test_a_gateway_with_the_deployments_settings_starts_while_its_provider_is_down(
    casino, provider, tmp_path
):
    env = KEYS | {"CRAPS_JWKS": provider.url, "CRAPS_JWT_ISSUER": "us", "CRAPS_JWT_AUDIENCE": "craps"}
    headers, provider.down = {"Authorization": f"Bearer {ours()}"}, True
    with GatewayServer(tmp_path, casino.backend.url, env=env) as gateway:
        assert casino.http.get(f"{gateway.url}/v1/me", headers=headers).status_code == 503
        provider.down = False
        assert casino.http.get(f"{gateway.url}/v1/me", headers=headers).status_code == 200
