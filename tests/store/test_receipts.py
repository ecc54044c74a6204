from craps.services.engine.receipts import digest_of
from craps.services.requests import command_request


def digest(fields):
    body = b'{"id": "1", "rulebook": "vault", "vault": 5%b}' % fields
    return digest_of(command_request("craps.v1.operator.t.open", body).body)


def test_a_default_that_is_spelled_out_is_the_same_request():
    spelled_out = b', "max_bet": 10000, "min_bet": 1, "dice_source": "fair", "labels": {}, "actor": null'
    assert digest(spelled_out) == digest(b"") != digest(b', "max_bet": 10001')
