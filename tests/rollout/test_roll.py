import json
from dataclasses import dataclass, field

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tigon.base.errors import Failed, Unreadable
from tigon.kit.boots import Boot, Boots
from tigon.monitoring import findings
from tigon.rollout import roll
from tigon.slurm.nodes import Node

# Version 1, as controllers have it on disk.
STORED = """{"version": 1, "pools": {"p": {"image": "old", "needs": [], "cloud": null, "former": "old"}},
"roll": {"state": "rolling", "reason": "", "back": false, "at_once": "1", "began": 1, "targets": {"p": "new"},
"moves": {"n1": {"image": "new", "pool": "p", "phase": "booting", "since": 5, "again": false, "why": "", "jobs": []}},
"moved": [], "proved": [], "left": []}}"""


def pool(image, needs=()):
    return {"p": {"image": image, "needs": list(needs), "cloud": None, "boot_seconds": 5}}


@dataclass
class Cluster:
    """Nodes that take two passes to boot. `jobs` says for how many passes each is still busy."""

    jobs: dict
    fault: str = ""  # of the new image
    drained: frozenset = frozenset()
    now: int = 10
    reserved: set = field(default_factory=set)
    away: dict = field(default_factory=dict)
    booted: list = field(default_factory=list)
    most_reserved: int = 0

    def __post_init__(self):
        self.stored = {"pools": {}, "roll": None}
        self.boots = dict.fromkeys(self.jobs, Boot("old", 1))
        list(roll.adopt(self.stored, pool("old")))

    def node(self, name):
        flags = {"NOT_RESPONDING"} if name in self.away else {"ALLOCATED" if self.jobs[name] else "IDLE"}
        return Node(
            name, frozenset(flags | {"DRAIN"} if name in self.drained else flags), "fan" * (name in self.drained)
        )

    def one_pass(self):
        self.now += 1
        self.jobs = {name: max(left - 1, 0) for name, left in self.jobs.items()}
        for name, (image, at) in list(self.away.items()):
            if at <= self.now and (image, self.fault) != ("new", "hangs"):
                self.boots[name] = Boot(self.away.pop(name)[0], self.now)
        moves = self.stored["roll"]["moves"]
        proofs = {n: "no MPI" * ((m["image"], self.fault) == ("new", "proof")) for n, m in moves.items() if m["jobs"]}
        nodes, busy = {name: self.node(name) for name in self.jobs}, frozenset(filter(self.jobs.get, self.jobs))
        started = {name: boot.at for name, boot in self.boots.items()}
        where = dict.fromkeys(nodes, "p")
        seen = roll.Seen(
            self.now, pool("new"), where, nodes, self.boots, busy, frozenset(self.reserved), started, proofs
        )
        for deed, name in list(roll.advance(self.stored, seen)):
            self.act(deed, name)
        self.most_reserved = max(self.most_reserved, len(self.reserved))
        self.stored = json.loads(json.dumps(self.stored))

    def act(self, deed, name):
        move = self.stored["roll"]["moves"].get(name)
        if deed == "boot" and name not in self.away:
            assert name in self.reserved
            assert not self.jobs[name]
            self.away[name] = move["image"], self.now + 2
            self.booted.append(name)
        elif deed == "prove":
            move["jobs"] = [["Batch job", "1"]]
        elif deed != "boot":
            (self.reserved.add if deed == "reserve" else self.reserved.remove)(name)

    def roll(self, at_once="2", back=False):
        roll.begin(self.stored, pool("new"), at_once, self.now, back)
        for _ in range(200):
            self.one_pass()
        return self.stored["roll"]

    def images(self):
        return [boot.image for boot in self.boots.values()]


JOBS = st.lists(st.integers(0, 20), min_size=1, max_size=9).map(lambda left: {f"n{i}": n for i, n in enumerate(left)})


@given(JOBS, st.integers(1, 5))
def test_each_node_boots_once_after_its_jobs_and_only_a_few_are_away(jobs, at_once):
    cluster = Cluster(jobs)
    assert cluster.roll(str(at_once))["state"] == "done"
    assert (sorted(cluster.booted), set(cluster.images()), cluster.reserved) == (sorted(jobs), {"new"}, set())
    assert cluster.most_reserved <= at_once
    assert cluster.roll(back=True)["state"] == "done"
    assert set(cluster.images()) == {"old"}


@given(JOBS, st.sampled_from(["proof", "hangs"]))
def test_a_bad_image_reaches_one_node_which_stays_reserved_and_no_other_would_boot_it(jobs, fault):
    cluster = Cluster(jobs, fault)
    ended = cluster.roll("100%")
    assert (ended["state"], cluster.reserved, len(cluster.booted)) == ("stopped", set(cluster.booted), 1)
    assert cluster.stored["pools"]["p"]["image"] == "old"
    assert ("no MPI" if fault == "proof" else "was not back") in findings.outcome(ended)[0]

    cluster.away.clear()
    assert cluster.roll(back=True)["state"] == "done"
    assert (set(cluster.images()), cluster.reserved, len(cluster.booted)) == ({"old"}, set(), 2)


def test_an_idle_node_goes_first_and_a_drained_one_is_left_and_named():
    cluster = Cluster({"n1": 9, "n2": 0, "n3": 0}, drained=frozenset({"n2"}))
    assert "n2 left as they are" in findings.outcome(cluster.roll())[0]
    assert cluster.booted == ["n3", "n1"]


def test_with_no_node_in_service_no_image_is_taken_on_trust():
    cluster = Cluster({"n1": 0}, drained=frozenset({"n1"}))
    assert cluster.roll()["reason"] == "no node of p is in service, to try the image on"
    assert cluster.stored["pools"]["p"]["image"] == "old"


def test_a_pool_keeps_its_image_unless_its_kit_needs_the_new_one():
    stored = Cluster({}).stored
    assert not list(roll.adopt(stored, pool("new")))
    (adopted,) = roll.adopt(stored, pool("new", ["sssd"]))
    assert adopted.words == "p's nodes boot new from now on, since they need sssd"


def test_the_first_node_is_whichever_is_free_first():
    cluster = Cluster({"n1": 50, "n2": 3})
    assert (cluster.roll()["state"], cluster.booted) == ("done", ["n2", "n1"])


def test_there_is_no_going_back_to_an_image_that_the_kit_cannot_use():
    cluster = Cluster({"n1": 0, "n2": 0}, "hangs")
    list(roll.adopt(cluster.stored, pool("new", ["sssd"])))
    assert cluster.roll()["state"] == "stopped"
    with pytest.raises(Failed, match="no former image that p could boot"):
        cluster.roll(back=True)


def test_version_1_of_the_record_gives_a_node_the_new_image_once(tmp_path):
    (tmp_path / "images.json").write_text(STORED)
    boots = Boots(tmp_path)
    assert boots.read() == json.loads(STORED)
    assert [boots.launch(node, "p", "newest", 6) for node in ("n1", "n2", "n1")] == ["new", "old", "old"]
    (tmp_path / "images.json").write_text('{"version": 2}')
    with pytest.raises(Unreadable, match="Upgrade Tigon"):
        boots.read()
