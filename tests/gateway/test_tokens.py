"""Who gets in, and as whom."""

import json
import re
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from craps.domain.commands import NAME_PATTERN
from craps.services.client import player_id
from craps.services.gateway import tokens
from craps.services.gateway.errors import Denial
from craps.services.gateway.settings import TokenSettings
from craps.services.gateway.tokens import Authenticator
from craps.services.runtime.errors import SetupError
from tests.support.gateway import SECRET, token_for
from tests.support.servers import run_craps

SOON = int(time.time()) + 3600
BAD_TOKENS = {
    "another key": jwt.encode({"sub": "ann", "exp": SOON}, SECRET[::-1]),
    "another algorithm": jwt.encode({"sub": "ann", "exp": SOON}, SECRET, "HS512"),
    "unsigned": jwt.encode({"sub": "ann", "exp": SOON}, None, "none"),
    "just expired": token_for("ann", -2),
    "not valid yet": token_for("ann", nbf=SOON),
    "for another audience": token_for("ann", aud="shop"),
    "no exp": jwt.encode({"sub": "ann"}, SECRET),
    "exp is a word": jwt.encode({"sub": "ann", "exp": "never"}, SECRET),
    "exp is huge": jwt.encode({"sub": "ann", "exp": 10**400}, SECRET),
    "no sub": jwt.encode({"exp": SOON}, SECRET),
    "empty sub": token_for(""),
    "sub is a number": token_for(7),
    "sub is half a character": token_for("\ud800"),
    "not a token": "a.b.c",
}


@pytest.mark.parametrize("what", BAD_TOKENS)
def test_a_bad_token_gets_401_even_where_spectators_are_allowed(casino, what):
    headers = {"Authorization": f"Bearer {BAD_TOKENS[what]}"}
    for method, path in (("GET", "/v1/me"), ("GET", "/v1/tables/t/feed"), ("POST", "/v1/tables/t/roll")):
        response = casino.http.request(method, path, headers=headers)
        assert (response.status_code, response.json()["error"]["code"]) == (401, "unauthorized")
        assert response.headers["WWW-Authenticate"] == "Bearer"


def test_a_token_counts_only_in_the_header_and_is_never_logged(casino):
    token = token_for("ann")
    assert casino.http.get("/v1/me", params={"access_token": token}).status_code == 401
    assert casino.http.get("/v1/me", headers={"Authorization": f"bearer {token}"}).status_code == 200
    assert token.rpartition(".")[2] not in casino.gateway.log()


def test_any_subject_is_a_legal_distinct_and_opaque_player(casino):
    subjects = ["auth0|123", "auth0_123", "ann@example.com", "Ann@example.com", "a.b.>", "*", "é" * 500]
    found = [
        casino.http.get("/v1/me", headers={"Authorization": f"Bearer {token_for(subject)}"}).json()["player"]
        for subject in subjects
    ]
    assert found == [player_id(subject) for subject in subjects]
    assert len(set(found)) == len(subjects)
    assert all(re.match(NAME_PATTERN, player) and "ann" not in player for player in found)


def test_spectators_and_guests_are_off_by_default(strict, staff):
    table = staff.open("italian")
    for path in (
        "/v1/tables",
        f"/v1/tables/{table}",
        f"/v1/tables/{table}/feed",
        f"/v1/tables/{table}/rounds/1",
    ):
        assert strict.spectator.get(path).status_code == 401
    assert strict.http.post("/v1/guests").status_code == 404


def test_a_spectator_can_only_look(casino, staff):
    table = staff.open("italian")
    assert casino.spectator.get(f"/v1/tables/{table}").status_code == 200
    assert casino.spectator.get(f"/v1/tables/{table}/layout").status_code == 401
    assert casino.spectator.send(table, "join").status_code == 401


def test_it_does_not_start_without_a_key():
    done = run_craps("gateway", "--port", 0)
    assert done.returncode == 2
    assert "CRAPS_JWT_SECRET" in done.stderr


class Provider:
    """An identity provider that publishes its keys in a file."""

    def __init__(self, path):
        self.path, self.keys = path, {}

    def rotate(self, key_id):
        self.keys = {key_id: ec.generate_private_key(ec.SECP256R1())}
        public = jwt.algorithms.ECAlgorithm.to_jwk(self.keys[key_id].public_key(), as_dict=True)
        self.path.write_text(json.dumps({"keys": [public | {"kid": key_id}]}))

    def bearer(self, key_id, **claims):
        claims = {"sub": "ann", "exp": SOON, "aud": "craps", "iss": "us"} | claims
        return "Bearer " + jwt.encode(claims, self.keys[key_id], "ES256", {"kid": key_id})


async def test_a_key_set_is_followed_through_a_rotation_and_an_outage(tmp_path, monkeypatch):
    provider = Provider(tmp_path / "keys.json")
    provider.rotate("first")
    settings = TokenSettings(jwks=str(provider.path), issuer="us", audience="craps", player_id_key="pepper")
    identify = Authenticator(settings).identify
    old = provider.bearer("first")
    assert (await identify(old)).player == player_id("ann", "pepper") != player_id("ann")

    shared_secret = "Bearer " + jwt.encode({"sub": "ann", "exp": SOON}, SECRET, headers={"kid": "first"})
    for wrong in (provider.bearer("first", aud="shop"), provider.bearer("first", iss="them"), shared_secret):
        with pytest.raises(Denial):
            await identify(wrong)

    monkeypatch.setattr(tokens, "_REFETCH_SECONDS", 0)
    provider.rotate("second")
    await identify(provider.bearer("second"))
    with pytest.raises(Denial):
        await identify(old)

    monkeypatch.setattr(tokens, "KEY_SET_SECONDS", 0)
    provider.path.unlink()
    await identify(provider.bearer("second"))


@pytest.mark.parametrize(
    "text", ["", "[]", "{}", '{"keys": [{"kty": "oct", "k": "c2VjcmV0"}]}', '{"keys": [1]}']
)
def test_a_useless_key_set_is_refused_at_the_start(tmp_path, text):
    (path := tmp_path / "keys.json").write_text(text)
    with pytest.raises(SetupError, match="--jwks"):
        Authenticator(TokenSettings(jwks=str(path)))
