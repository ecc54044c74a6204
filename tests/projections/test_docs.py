"""The example in docs/read-models.md, as a file in a real server."""

import json
import re

from tests.scenarios.remote import RemoteGame, connected
from tests.support.servers import Backend
from tests.support.tools import CHECKOUT

PAGE = (CHECKOUT / "docs/read-models.md").read_text()


def block(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def test_a_new_read_model_is_one_file_and_takes_in_the_past(tmp_path):
    with Backend(tmp_path / "data") as backend, connected(backend.url) as request:
        game = RemoteGame(request, "italian")
        ann = game.player("ann")
        game.throw("2-2 3-1 4-4 3-4 3-3 5-1")

    # As if it were in projections/, without changing the checkout under the other tests.
    (tmp_path / "models").mkdir()
    (tmp_path / "models/points.py").write_text(block("python"))
    extend = f"import craps.projections\ncraps.projections.__path__.append({str(tmp_path / 'models')!r})\n"
    (tmp_path / "sitecustomize.py").write_text(extend)

    with (
        Backend(tmp_path / "data", env={"PYTHONPATH": tmp_path}) as backend,
        connected(backend.url) as request,
    ):
        for _ in range(20):  # It is refused until the model has caught up.
            if (reply := json.loads(request(f"craps.v1.query.points.{ann.name}", b"")))["ok"]:
                break
    assert reply == json.loads(block("json"))
