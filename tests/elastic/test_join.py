import json
import socket
import sqlite3
import threading
import zipfile
from io import BytesIO

import pytest

from tigon.elastic import join, names
from tigon.elastic.ledger import Ledger, Unreadable
from tigon.elastic.model import Launch, Standing
from tigon.elastic.scheduler import plain

FOREVER = 2**40


@pytest.fixture
def door(tmp_path):
    """Asks a join service on loopback, through the code that a node's user data has."""
    (tmp_path / "kits").mkdir()
    (tmp_path / "kits/rc.json").write_text('{"the": "keys"}')
    with socket.create_server(("127.0.0.1", 0)) as listener:
        user_data = join.user_data(tmp_path, *listener.getsockname())

        def serve():
            try:
                join.serve(listener.accept()[0], tmp_path, tmp_path, lambda node, key: None, tmp_path)
            except OSError:
                return

        def ask(line, **ticket):
            exec(user_data("sky", [("rc1", "unused", "l")]), node := {"__name__": "node"})
            node["TICKET"] |= ticket
            (server := threading.Thread(target=serve)).start()
            try:
                with node["connect"](node["TICKET"]) as channel, channel.makefile("rb") as answer:
                    channel.sendall(line + b"\n")
                    return answer.readline().decode().strip(), answer.read()
            finally:
                server.join()

        yield ask


def request(node, token, **more):
    return json.dumps({"node": node, "token": token, "host_key": "AAAA", **more}).encode()


def issue(folder, node, expires=FOREVER):
    return Ledger(folder).add(Launch("l", node, "rc", "sky", "small", 0), expires)


def test_a_token_buys_the_kit_once(door, tmp_path):
    token = issue(tmp_path, "rc1")
    length, kit = door(request("rc1", token))
    assert (int(length), zipfile.ZipFile(BytesIO(kit)).read("tigon/kit.json")) == (len(kit), b'{"the": "keys"}')
    assert door(request("rc1", token)) == ("the token is unknown, used, expired or another node's", b"")
    assert token.encode() not in (tmp_path / "ledger.sqlite").read_bytes()


def test_a_token_is_good_only_for_its_own_node_its_own_launch_and_its_own_time(door, tmp_path):
    replaced, own, expired = issue(tmp_path, "rc1"), issue(tmp_path, "rc1"), issue(tmp_path, "rc2", expires=1)
    issue(tmp_path, "rc3")
    for node, token in (("rc3", own), ("rc1", replaced), ("rc2", expired)):
        assert door(request(node, token))[1] == b""
    assert door(request("rc1", own))[1]


@pytest.mark.parametrize(
    "line", [b"", b"[]", b'{"node": 1}', b"\xff", b"[" * 1000, request("rc1\nrc2", "x"), request("rc1", None)]
)
def test_anything_else_is_turned_away(door, line):
    assert door(line) == ("that is not a request to join", b"")


def test_a_node_keeps_its_token_from_a_controller_with_another_certificate(door, tmp_path):
    token = issue(tmp_path, "rc1")
    with pytest.raises(ValueError, match="is not the cluster's controller"):
        door(request("rc1", token), certificate="0" * 64)
    assert not Ledger(tmp_path).launches()["rc1"].joined


def test_a_ledger_of_format_1_opens_whole_and_a_later_one_is_refused(tmp_path, project):
    with sqlite3.connect(tmp_path / "ledger.sqlite") as db:
        db.executescript((project / "tests/elastic/ledger-1.sql").read_text())
    ledger = Ledger(tmp_path)
    assert ledger.launches() == {
        "rc001": Launch("1f", "rc001", "rc", "sky", "small", 100, "id", "", "", 160, "10.0.0.9", "AAAA", "c0")
    }
    assert ledger.standings() == {"rc": Standing(1, 0, 90, 150, False, "over quota")}
    assert (ledger.requeued(), ledger.events(5)[0]["what"]) == ({"7": (True, 90)}, "joined")
    ledger.db.execute("PRAGMA user_version = 2")
    with pytest.raises(Unreadable, match="Upgrade Tigon"):
        Ledger(tmp_path)


def test_a_name_or_an_address_that_is_used_again_displaces_its_old_lines(tmp_path):
    (tmp_path / "ssh").mkdir()
    (tmp_path / "hostname").touch()
    (tmp_path / "hosts").write_text("127.0.0.1 localhost\n")
    names.publish({"rc1": ("10.0.0.1", "K1"), "rc2": ("10.0.0.2", "K2"), "rc3": ("10.0.0.3", "K3")}, False, tmp_path)
    names.publish({"rc1": ("10.0.0.2", "K4")}, False, tmp_path)
    assert (tmp_path / "hosts").read_text().splitlines()[1:3] == ["10.0.0.2 rc1", "10.0.0.3 rc3"]
    assert "K2" not in (tmp_path / "ssh/ssh_known_hosts").read_text()
    names.publish({}, True, tmp_path)
    assert (tmp_path / "hosts").read_text() == "127.0.0.1 localhost\n"


def test_a_clouds_words_cannot_break_out_of_slurms_fields():
    assert plain('full\n   State=IDLE|"x" [é] \x1b') == "full State=IDLE x"


def test_a_nodes_own_secret_gets_it_credentials_for_its_data_and_never_a_kit(door, tmp_path):
    (tmp_path / "passes").mkdir()
    (tmp_path / "passes/rc.json").write_text("{}")
    token, _ = issue(tmp_path, "rc1"), issue(tmp_path, "rc2")
    assert door(request("rc1", token, wants="passes"))[1] == b""
    assert door(request("rc1", token, secret="own"))[1]
    assert door(request("rc1", "own", wants="passes")) == ("2", b"{}")
    for refused in (
        request("rc1", "own"),
        request("rc1", token, wants="passes"),
        request("rc2", "own", wants="passes"),
    ):
        assert door(refused)[1] == b""
