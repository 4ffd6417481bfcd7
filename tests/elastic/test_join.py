import json
import secrets
import socket
import sqlite3
import threading
import zipfile
from io import BytesIO

import pytest

from tigon.base.errors import Unreadable
from tigon.elastic import join
from tigon.elastic.ledger import Ledger
from tigon.elastic.model import Launch, Standing
from tigon.elastic.scheduler import plain
from tigon.slurm import cloud_names

FOREVER = 2**40


@pytest.fixture
def service(tmp_path, monkeypatch):
    """Asks a join service on loopback, through the code that a node's user data has."""
    monkeypatch.setattr(join, "_ADDRESS_SECONDS", 0)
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
            exec(user_data("sky", "unused"), node := {"__name__": "node"})
            node["TICKET"] |= ticket
            (server := threading.Thread(target=serve)).start()
            try:
                with node["connect"](node["TICKET"]) as channel, channel.makefile("rb") as answer:
                    channel.sendall(line + b"\n")
                    first = json.loads(answer.readline())
                    return first if isinstance(first, int) else join.Refusal(**first), answer.read()
            finally:
                server.join()

        yield ask


def request(token, **more):
    return json.dumps({"token": token, "host_key": "AAAA", **more}).encode()


def issue(folder, node, address="127.0.0.1", expires=FOREVER, token=None):
    token = token or secrets.token_urlsafe()
    Ledger(folder).add(Launch("l", node, "rc", "sky", "small", 0, address=address), expires, token)
    return token


def joined(folder):
    return [node for node, launch in Ledger(folder).launches().items() if launch.joined]


def test_a_token_buys_the_kit_once(service, tmp_path):
    token = issue(tmp_path, "rc1")
    length, rest = service(request(token))
    kit, node = rest[:length], rest[length:]
    assert (zipfile.ZipFile(BytesIO(kit)).read("tigon/kit.json"), node) == (b'{"the": "keys"}', b"rc1\n")
    assert service(request(token)) == (join.Refusal("the token is unknown, used or expired"), b"")
    assert token.encode() not in (tmp_path / "ledger.sqlite").read_bytes()


def test_a_job_on_the_first_node_of_a_batch_cannot_join_as_another(service, tmp_path):
    token = issue(tmp_path, "rc1", "127.0.0.2")
    issue(tmp_path, "rc2", token=token)
    assert service(request(token))[1].endswith(b"rc2\n")
    said, kit = service(request(token, node="rc1"))
    assert (kit, joined(tmp_path)) == (b"", ["rc2"])
    assert said.refused.startswith("its token came from 127.0.0.1, which is not its server's address. Is there NAT")
    assert Ledger(tmp_path).events(1)[0]["what"] == said.refused
    assert not said.ask_again


def test_a_server_whose_address_the_cloud_has_not_reported_is_told_to_ask_again(service, tmp_path):
    token = issue(tmp_path, "rc1", address="")
    said, kit = service(request(token))
    assert (said.ask_again, kit) == (True, b"")
    Ledger(tmp_path).update(Ledger(tmp_path).launches()["rc1"], address="127.0.0.1")
    assert service(request(token))[1]


def test_a_token_is_good_only_for_its_own_launch_and_its_own_time(service, tmp_path):
    replaced, own, expired = issue(tmp_path, "rc1"), issue(tmp_path, "rc1"), issue(tmp_path, "rc2", expires=1)
    assert (service(request(replaced))[1], service(request(expired))[1]) == (b"", b"")
    assert service(request(own))[1].endswith(b"rc1\n")


def test_only_a_node_that_has_joined_can_say_that_it_has_failed(service, tmp_path):
    token = issue(tmp_path, "rc1")
    service(request(token, wants="failed", why="a job says so"))
    service(request(token, secret="own"))
    assert Ledger(tmp_path).launches()["rc1"].error == ""
    service(request("own", wants="failed", why='no "disk"\n'))
    assert Ledger(tmp_path).launches()["rc1"].error == "no disk"


@pytest.mark.parametrize(
    "line",
    [b"", b"[]", b'{"token": 1}', b"\xff", b"[" * 1000, request("a\nb"), request(None), request("a", why=[1])],
)
def test_anything_else_is_turned_away(service, line):
    assert service(line) == (join.Refusal("that is not a request to join"), b"")


def test_a_node_keeps_its_token_from_a_controller_with_another_certificate(service, tmp_path):
    with pytest.raises(ValueError, match="is not the cluster's controller"):
        service(request(issue(tmp_path, "rc1")), certificate="0" * 64)
    assert not joined(tmp_path)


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
    cloud_names.publish(
        {"rc1": ("10.0.0.1", "K1"), "rc2": ("10.0.0.2", "K2"), "rc3": ("10.0.0.3", "K3")}, False, tmp_path
    )
    cloud_names.publish({"rc1": ("10.0.0.2", "K4")}, False, tmp_path)
    assert (tmp_path / "hosts").read_text().splitlines()[1:3] == ["10.0.0.2 rc1", "10.0.0.3 rc3"]
    assert "K2" not in (tmp_path / "ssh/ssh_known_hosts").read_text()
    cloud_names.publish({}, True, tmp_path)
    assert (tmp_path / "hosts").read_text() == "127.0.0.1 localhost\n"


def test_a_clouds_words_cannot_break_out_of_slurms_fields():
    assert plain('full\n   State=IDLE|"x" [é] \x1b') == "full State=IDLE x"


def test_a_nodes_own_secret_gets_it_credentials_for_its_data_and_never_a_kit(service, tmp_path):
    (tmp_path / "passes").mkdir()
    (tmp_path / "passes/rc.json").write_text("{}")
    token = issue(tmp_path, "rc1")
    assert service(request(token, wants="passes"))[1] == b""
    assert service(request(token, secret="own"))[1]
    assert service(request("own", wants="passes")) == (2, b"{}")
    assert (service(request("own"))[1], service(request(token, wants="passes"))[1]) == (b"", b"")
    Ledger(tmp_path).update(Ledger(tmp_path).launches()["rc1"], address="127.0.0.2")
    assert service(request("own", wants="passes"))[1] == b""
