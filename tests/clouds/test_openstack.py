import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tigon.clouds.openstack import api, flavours
from tigon.clouds.protocol import Cause, CloudError, owner_tag

VERSION = {"version": {"id": "v2.1", "status": "CURRENT", "links": [{"rel": "self", "href": "/v2.1"}]}}


@pytest.fixture
def nova(monkeypatch):
    """Gives the answers that a test lists, in turn, and notes the calls."""
    answers, calls = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            asked = "/servers" in self.path
            calls.extend([f"{self.command} {self.path}"] * asked)
            status, body = answers.pop(0) if asked else (200, VERSION)
            if status:  # otherwise the connection drops
                self.send_response_only(status)
                self.end_headers()
                self.wfile.write(body.encode() if isinstance(body, str) else json.dumps(body).encode())

        do_POST = do_GET

    monkeypatch.setattr(api.time, "sleep", lambda seconds: None)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        place = f"http://127.0.0.1:{server.server_port}/v2.1"
        yield api.Api({"auth_type": "none", "compute_endpoint_override": place}, 30), answers, calls
        server.shutdown()


def page(*ids, more=False):
    links = [{"rel": "next", "href": f"/servers?marker={ids[-1]}"}] if more else []
    return 200, {"servers": [{"id": each} for each in ids], "servers_links": links}


def test_a_list_follows_its_pages_through_passing_faults(nova):
    client, answers, calls = nova
    answers += [page("a", "b", more=True), (503, "busy"), (None, ""), page("c", more=True), page()]
    assert [row["id"] for row in client.pages("compute", "/servers", "servers")] == ["a", "b", "c"]
    assert [call.partition("marker=")[2] for call in calls] == ["", "b", "b", "b", "c"]


@pytest.mark.parametrize("failure", [(500, "oops"), (200, "<html>Log in</html>")])
def test_a_list_that_breaks_off_is_an_error_and_not_a_shorter_list(nova, failure):
    client, answers, _ = nova
    answers += [page("a", more=True), *[failure] * 4]
    with pytest.raises(CloudError) as error:
        list(client.pages("compute", "/servers", "servers"))
    assert error.value.cause is Cause.UNANSWERED


@pytest.mark.parametrize(
    ("answer", "cause", "tries"),
    [
        ((None, ""), Cause.UNANSWERED, 1),
        ((504, "<h1>Gateway Time-out</h1>"), Cause.UNANSWERED, 1),
        ((403, {"forbidden": {"message": "Quota exceeded for ram"}}), Cause.QUOTA, 1),
        ((403, {"forbidden": {"message": "Policy does not allow it"}}), Cause.REFUSED, 1),
        ((409, {"NeutronError": {"message": "Quota exceeded for resources: ['port']"}}), Cause.QUOTA, 1),
        ((429, "slow down"), Cause.CAPACITY, 4),
    ],
)
def test_a_create_is_repeated_only_if_it_was_turned_away(nova, answer, cause, tries):
    client, answers, calls = nova
    answers += [answer] * 4
    with pytest.raises(CloudError) as error:
        client.call("compute", "POST", "/servers", {})
    assert (error.value.cause, len(calls)) == (cause, tries)


@pytest.mark.parametrize(
    ("specs", "layout"),
    [
        ({}, (1, 1, {})),
        ({"hw:cpu_sockets": "2", "hw:cpu_threads": "2"}, (2, 2, {})),
        ({"hw:cpu_cores": "4", "hw:cpu_threads": "2"}, (4, 2, {})),
        ({"hw:numa_nodes": "3"}, (1, 1, {})),
        ({"pci_passthrough:alias": "cx5:1, a100-pf:2"}, (1, 1, {"a100": 2})),
    ],
)
def test_an_existing_flavours_layout_is_read_from_its_extra_specs(specs, layout):
    size = flavours.size({"id": "1", "vcpus": 32, "ram": 1024, "extra_specs": specs}, {"a100": "a100-pf"})
    assert (size["sockets"], size["threads_per_core"], size["gpus"]) == layout


def test_the_longest_names_still_give_distinct_tags_that_nova_accepts():
    tags = {owner_tag("c" * 40, "x" * 63 + last) + ".node" for last in "ab"}
    assert len(tags) == 2
    assert max(map(len, tags)) <= 60
