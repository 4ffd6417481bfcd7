"""A bought node's own program, on a clock of its own. The scenarios `spot` and `instances` have real nodes."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from tigon.spot import agent, staging


@pytest.fixture
def node(monkeypatch):
    """What it does is noted with its time."""
    node = SimpleNamespace(now=0, did=[], pressed=False)

    def sleep(seconds):
        node.now += seconds

    def noting(what):
        return lambda *_, **__: node.did.append((what, node.now)) or True

    shutdown = SimpleNamespace(begun=lambda: node.pressed, let_go=noting("let go"))
    monkeypatch.setattr(agent, "time", SimpleNamespace(time=lambda: node.now, monotonic=lambda: node.now, sleep=sleep))
    monkeypatch.setattr(agent, "programs", SimpleNamespace(run=noting("power off")))
    monkeypatch.setattr(agent, "notice", SimpleNamespace(warned=lambda kind, url: False, Shutdown=lambda: shutdown))
    monkeypatch.setattr(agent, "evict", noting("evict"))
    monkeypatch.setattr(agent, "_CONSOLE", Path(os.devnull))
    monkeypatch.setattr(agent, "_traffic", lambda: 0)
    monkeypatch.setattr(agent, "_paid_until", lambda node: 0)
    node.watch = lambda: agent.watch({"node": "b1", "orphan_seconds": 60, "kind": "aws", "metadata_url": ""})
    return node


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
def test_without_a_controller_a_node_stays_for_its_job_but_not_past_the_jobs_limit(node, monkeypatch, ends, limit, off):
    monkeypatch.setattr(agent, "_wanted", lambda name: node.now < 20 or None)
    monkeypatch.setattr(agent, "_paid_until", lambda name: limit)
    monkeypatch.setattr(agent, "job_runs", lambda: node.now < ends)
    node.watch()
    assert node.did[-1] == ("power off", pytest.approx(off, abs=16))


@pytest.mark.parametrize(
    ("busy", "wanted", "first"), [(True, True, "evict"), (False, True, "let go"), (True, False, "let go")]
)
def test_the_power_button_is_an_eviction_only_for_a_node_that_still_works(node, monkeypatch, busy, wanted, first):
    monkeypatch.setattr(agent, "_wanted", lambda name: wanted and node.now < 20)
    monkeypatch.setattr(agent, "job_runs", lambda: busy)
    node.pressed = True
    node.watch()
    assert node.did[0] == (first, 0)
