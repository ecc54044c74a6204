"""The rule by which the gateway turns a token's subject into a player id."""

import hmac


def player_id(subject: str, key: str = "") -> str:
    """A legal, opaque id for any subject, such as `auth0|123` or an e-mail address.

    It is `u_` and the first 32 hex digits of the HMAC-SHA256 of the subject, both it and the key in UTF-8.
    Without a secret `key`, someone who guesses a subject can confirm the guess.
    """
    return "u_" + hmac.digest(key.encode(), subject.encode(), "sha256").hex()[:32]
