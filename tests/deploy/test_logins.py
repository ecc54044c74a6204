"""Each way of signing in to NATS, against a server that accepts only that way."""

import base64
import binascii
import json
import os
import subprocess

import nkeys

from tests.support.servers import Backend, NatsServer
from tests.support.tools import need


class Key:
    def __init__(self, kind):
        raw = bytes([nkeys.PREFIX_BYTE_SEED | kind >> 5, (kind & 31) << 3]) + os.urandom(32)
        seed = base64.b32encode(raw + binascii.crc_hqx(raw, 0).to_bytes(2, "little")).rstrip(b"=")
        self.pair = nkeys.from_seed(seed)
        self.seed, self.public = seed.decode(), self.pair.public_key.decode()

    def vouch_for(self, other, **claims):
        """A NATS JWT about `other`."""

        def encode(data):
            return base64.urlsafe_b64encode(data).rstrip(b"=")

        header = {"typ": "JWT", "alg": "ed25519-nkey"}
        body = {"iss": self.public, "sub": other.public, "iat": 1, "nats": {"version": 2, **claims}}
        signed = b".".join(encode(json.dumps(part).encode()) for part in (header, body))
        return (signed + b"." + encode(self.pair.sign(signed))).decode()


def log_of_a_ready_worker(tmp_path, config, *args, scheme="nats"):
    with NatsServer(tmp_path / "nats", config) as server:
        url = f"{scheme}://127.0.0.1:{server.port}"
        with Backend(tmp_path / "data", url, args=("--log-level", "debug", *args), http=True) as backend:
            assert backend.get("/readyz")[0] == 200
            return backend.log()


def test_a_worker_signs_in_with_an_nkey_over_mutual_tls(tmp_path):
    cert, key, seed_file = tmp_path / "cert.pem", tmp_path / "key.pem", tmp_path / "backend.nk"
    request = "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([need("openssl"), *request.split(), "-out", cert, "-keyout", key], check=True)
    user = Key(nkeys.PREFIX_BYTE_USER)
    seed_file.write_text(user.seed + "\n")
    config = f"""
        tls {{cert_file: "{cert}", key_file: "{key}", ca_file: "{cert}", verify: true}}
        authorization {{users: [{{nkey: {user.public}}}]}}
    """
    flags = ("--nats-nkey", seed_file, "--nats-ca", cert, "--nats-cert", cert, "--nats-key", key)
    assert user.seed not in log_of_a_ready_worker(tmp_path, config, *flags, scheme="tls")


def test_a_worker_signs_in_with_a_credentials_file(tmp_path):
    operator, user = Key(nkeys.PREFIX_BYTE_OPERATOR), Key(nkeys.PREFIX_BYTE_USER)
    account, system = Key(nkeys.PREFIX_BYTE_ACCOUNT), Key(nkeys.PREFIX_BYTE_ACCOUNT)
    unlimited = dict.fromkeys(("subs", "data", "payload"), -1)
    limits = unlimited | dict.fromkeys(("conn", "disk_storage", "streams", "consumer"), -1)
    config = f"""
        operator: "{operator.vouch_for(operator, type="operator")}"
        system_account: {system.public}
        resolver: MEMORY
        resolver_preload {{
            {system.public}: "{operator.vouch_for(system, type="account")}"
            {account.public}: "{operator.vouch_for(account, type="account", limits=limits)}"
        }}
    """
    token = account.vouch_for(user, type="user", **unlimited)
    (tmp_path / "backend.creds").write_text(
        f"-----BEGIN NATS USER JWT-----\n{token}\n------END NATS USER JWT------\n\n"
        f"-----BEGIN USER NKEY SEED-----\n{user.seed}\n------END USER NKEY SEED------\n"
    )
    assert user.seed not in log_of_a_ready_worker(
        tmp_path, config, "--nats-creds", tmp_path / "backend.creds"
    )
