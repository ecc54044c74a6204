import json
import re
from pathlib import Path

from tests.support.servers import Backend
from tests.support.tools import CHECKOUT


def test_the_asyncapi_parser_accepts_the_document(run_node):
    document = CHECKOUT / "docs/api/asyncapi.json"
    found = json.loads(run_node(Path(__file__).with_name("parse.mjs").read_text(), DOCUMENT=str(document)))
    assert found == {"problems": [], "operations": list(json.loads(document.read_text())["operations"])}


def test_the_guides_program_plays_a_round_and_reads_the_stream(run_node, tmp_path):
    blocks = re.findall(r"```js\n(.*?)```", (CHECKOUT / "docs/integrating.md").read_text(), re.DOTALL)
    with Backend(tmp_path / "data") as backend:
        result, refusal, *feed = run_node("\n".join(blocks), CRAPS_NATS=backend.url).splitlines()
    assert result in ("pass_line won, payout 20", "pass_line lost, payout 0")
    assert refusal == "bet 0 needs 5000"
    rolls = ["DiceRolled"] * max(1, len(feed) - 8)
    history = ["TableOpened", "VaultFunded", "RoundStarted", "BetPlaced", *rolls, "BetSettled", "RoundEnded"]
    assert feed == [
        *(f"{n} {name}" for n, name in enumerate(history, 1)),
        "live RoundStarted",
        "live BetPlaced",
    ]
