"""An operator's rulebook on a running backend."""

from tests.scenarios.remote import RemoteGame, connected
from tests.support.servers import Backend, free_port, run_craps


def test_a_table_keeps_its_rules_when_the_file_changes(tmp_path):
    def serving(price):
        (tmp_path / "house.toml").write_text(f'extends = "vault"\nbets.field.pays.12 = "{price}"')
        return Backend(tmp_path / "data", args=("--rulebooks", tmp_path))

    with serving("2:1") as backend, connected(backend.url) as request:
        old = RemoteGame(request, "house")
        old.player("ann").bet("field", 10)

    with serving("1:1") as backend, connected(backend.url) as request:
        old.request, new = request, RemoteGame(request, "house")
        new.player("bob").bet("field", 10)
        assert [game.throw("6-6")[1].net for game in (old, new)] == [20, 10]


def test_a_mistake_in_a_rulebook_stops_the_server_with_one_line(tmp_path):
    (tmp_path / "house.toml").write_text('extends = "vault"\nidle_seconds = 0')
    done = run_craps("serve", "--data", tmp_path / "data", "--port", free_port(), "--rulebooks", tmp_path)
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert "house.toml: idle_seconds: expected a whole number" in line
