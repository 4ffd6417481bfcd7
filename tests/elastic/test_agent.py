"""What a bought node asks its cloud, of a server on loopback. The scenario `spot` has AWS's side with real nodes."""

import os
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

from tigon.elastic import bootstrap
from tigon.elastic.spot import agent, staging


@pytest.fixture
def google():
    answers = {"instance/name": "tigon-l2", "instance/preempted": "FALSE"}

    @Request.application
    def serve(request):
        fits = request.headers.get("Metadata-Flavor") == "Google"
        return Response(answers[request.path.removeprefix("/computeMetadata/v1/")]) if fits else Response(status=403)

    server = make_server("127.0.0.1", 0, serve)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield f"http://127.0.0.1:{server.port}", answers
    server.shutdown()


def test_a_node_in_google_finds_its_own_ticket_and_hears_its_notice(google):
    url, answers = google
    batch = [["b1", "t1", "l1"], ["b2", "t2", "l2"]]
    assert bootstrap.own_ticket({"kind": "gce", "metadata_url": url, "batch": batch}) == batch[1]
    assert (agent.warned("gce", url), agent.warned("aws", url)) == (False, False)
    answers["instance/preempted"] = "TRUE"
    assert agent.warned("gce", url)


def test_results_are_sent_up_to_their_limit(tmp_path, monkeypatch):
    sent = {}
    client = SimpleNamespace(upload_fileobj=lambda file, bucket, key: sent.update({f"{bucket}/{key}": file.read()}))
    monkeypatch.setattr(staging, "_client", lambda direction: lambda: client)
    monkeypatch.setattr(os, "setgroups", lambda groups: None)
    for name, data in (("a", b"12345"), ("b", bytes(6)), ("c", b"123")):
        (tmp_path / name).write_bytes(data)
    assert not staging.stage_out(tmp_path, "s3://out/ana/7", (os.getuid(), os.getgid()), 10)
    assert sent == {"out/ana/7/a": b"12345", "out/ana/7/c": b"123"}


@pytest.mark.parametrize(("ends", "limit", "off"), [(0, 0, 60), (500, 9000, 560), (9000, 500, 500)])
def test_without_a_controller_a_node_stays_for_its_job_but_not_past_the_jobs_limit(monkeypatch, ends, limit, off):
    clock, commands = [0], []
    timer = SimpleNamespace(
        time=lambda: clock[0], monotonic=lambda: clock[0], sleep=lambda s: clock.append(clock.pop() + s)
    )
    monkeypatch.setattr(agent, "time", timer)
    monkeypatch.setattr(agent, "subprocess", SimpleNamespace(run=lambda command, check: commands.append(command)))
    monkeypatch.setattr(agent, "_CONSOLE", Path(os.devnull))
    monkeypatch.setattr(agent, "warned", lambda kind, url: False)
    monkeypatch.setattr(agent, "_sent", lambda: 0)
    monkeypatch.setattr(agent, "_wanted", lambda node: clock[0] < 20 or None)
    monkeypatch.setattr(agent, "_paid_until", lambda node: limit)
    monkeypatch.setattr(agent, "job_runs", lambda: clock[0] < ends)
    agent.watch({"node": "b1", "orphan_seconds": 60, "kind": "aws", "metadata_url": ""})
    assert (commands, clock[0]) == ([["systemctl", "poweroff"]], pytest.approx(off, abs=16))
