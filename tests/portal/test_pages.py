"""The server and the agent, with a gate and a cluster that stand in."""

import json
import socket
import threading

import pytest
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from tigon.portal import agent, authenticator, pages, work
from tigon.portal.settings import Settings
from tigon.vm.service import Line

ORIGIN = "https://portal.test"
SOCKET = "wss://portal.test/jobs/7/socket"
HOSTILE = '"><script>alert(1)</script>'
JOB = dict.fromkeys(("name", "partition", "nodes", "why", "note", "log"), HOSTILE)
JOB |= {
    "key": "7",
    "label": "7",
    "state": "RUNNING",
    "kind": "vm",
    "stage": "booting",
    "wish": None,
    "vm": None,
    "end": 2e9,
}


@pytest.fixture
def ended():
    return []


@pytest.fixture
def objections():
    """What the gate finds against the account, by whether a request changes anything."""
    return {}


@pytest.fixture
def client(tmp_path, monkeypatch, ended, objections):
    def admit(connection):
        with connection:
            request = (line := Line(connection)).receive()
            line.send(user=(right := request["password"] == "right") and request["user"])
            if right:
                ours, theirs = socket.socketpair()
                with ours, theirs:
                    (serving := threading.Thread(target=agent.serve, args=(theirs,), daemon=True)).start()
                    authenticator.relay(connection, ours, lambda to_change: objections.get(to_change))
                    ours.shutdown(socket.SHUT_RDWR)
                    serving.join()

    def listen():
        while (connection := listener.accept()[0]).recv(1, socket.MSG_PEEK):
            threading.Thread(target=admit, args=(connection,), daemon=True).start()
        connection.close()

    monkeypatch.setitem(agent._VERBS, "overview", lambda: {"partitions": [], "jobs": [JOB]})
    monkeypatch.setitem(agent._VERBS, "job", lambda number: JOB)
    monkeypatch.setitem(agent._VERBS, "end", lambda number, waiting: ended.append(number))
    monkeypatch.setattr(work, "shell", lambda number: ["sh", "-c", 'read word; echo "$word $(stty size)."'])
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(tmp_path / "gate"))
        listener.listen()
        (thread := threading.Thread(target=listen)).start()
        app = pages.application(Settings("test", attempts=2, authenticator=tmp_path / "gate", xterm=tmp_path))
        with TestClient(app, ORIGIN, headers={"Origin": ORIGIN}) as client:
            yield client
        for token in list(app.state.sessions.open):
            app.state.sessions.end(token)
        Line.to(tmp_path / "gate").connection.close()
        thread.join()


def log_in(client, user="ana"):
    assert client.post("/login", data={"user": user, "password": "right"}).url.path == "/"
    return client.app.state.sessions.open[client.cookies[pages.COOKIE]].csrf


def test_every_page_but_one_needs_a_login(client):
    for route in (route for route in pages.routes.routes if hasattr(route, "methods") and route.path != "/login"):
        assert client.request(min(route.methods), route.path.format(number=7)).url.path == "/login"
    with pytest.raises(WebSocketDisconnect), client.websocket_connect(SOCKET):
        pass


@pytest.mark.parametrize("path", ["/", "/jobs/7", "/jobs/7/terminal"])
def test_what_a_job_says_stays_text(client, path):
    log_in(client)
    page = client.get(path)
    assert "&lt;script&gt;alert(1)" in page.text
    assert "<script>alert" not in page.text
    assert "default-src 'self'" in page.headers["content-security-policy"]


def test_a_change_needs_the_portals_origin_and_the_sessions_token(client, ended):
    token = log_in(client)
    for origin, csrf in [("https://other.test", token), ("http://portal.test", token), ("null", token), (ORIGIN, "é")]:
        assert client.post("/jobs/7/end", data={"csrf": csrf}, headers={"Origin": origin}).status_code == 403
    assert client.post("/jobs/7/end", data={"csrf": token, "more": "x" * 9000}).status_code == 413
    assert client.post("/login", data={}, headers={"Origin": "https://other.test"}).status_code == 403
    assert ended == []
    client.post("/jobs/7/end", data={"csrf": token})
    assert ended == ["7"]


def test_so_does_the_terminal_which_takes_keys_and_a_size(client):
    token = log_in(client)
    with pytest.raises(WebSocketDisconnect), client.websocket_connect(SOCKET, headers={"Origin": "https://other.test"}):
        pass
    with client.websocket_connect(SOCKET) as refused:
        refused.send_text("guess")
        assert refused.receive()["type"] == "websocket.close"
    with client.websocket_connect(SOCKET) as line:
        for text in (token, json.dumps({"size": [31, 97]}), json.dumps({"keys": "né\n"})):
            line.send_text(text)
        shown = b"".join(iter(lambda: line.receive().get("bytes"), None))
    assert "né 31 97." in shown.decode()


def test_a_request_that_the_gate_objects_to_does_nothing_and_ends_the_login(client, ended, objections):
    token = log_in(client)
    objections[True] = "the directory no longer takes the password"
    assert client.get("/").url.path == "/"
    assert client.post("/jobs/7/end", data={"csrf": token}).url.path == "/login"
    assert (ended, client.app.state.sessions.open) == ([], {})


def test_an_idle_terminal_closes_once_the_gate_objects(client, objections, monkeypatch):
    monkeypatch.setattr(authenticator, "_LOOK_SECONDS", 0.05)
    token = log_in(client)
    with client.websocket_connect(SOCKET) as line:
        for text in (token, json.dumps({"keys": "a"})):
            line.send_text(text)
        assert line.receive()["bytes"] == b"a"
        objections[False] = "the password was changed or locked"
        assert line.receive()["type"] == "websocket.close"
    assert client.get("/").url.path == "/login"


def test_failed_logins_are_limited_for_that_name(client):
    tries = [("ana", "wrong"), (" Ana", "wrong"), ("ana", "right"), ("bo", "right")]
    answers = [client.post("/login", data={"user": user, "password": password}) for user, password in tries]
    assert [answer.status_code for answer in answers] == [401, 401, 429, 200]


def test_a_users_oldest_logins_give_way(client):
    for _ in range(10):
        client.cookies.clear()
        log_in(client)
    assert len(client.app.state.sessions.open) == 8
