import pytest

from tigon.clouds.protocol import Cause, Server, State
from tigon.elastic.model import Launch, Pool, Silence, Standing, World
from tigon.elastic.table import decide
from tigon.slurm.nodes import Node

POOL = Pool("rc", "sky", "small", "node", frozenset(), ("rc1",), 600, 30, 60)
OFF, STARTING, BUSY, STOPPING = (
    "IDLE+POWERED_DOWN",
    "ALLOCATED+POWERING_UP+NOT_RESPONDING",
    "ALLOCATED",
    "IDLE+POWERING_DOWN",
)


def actions(flags, state=None, reason="", age=10, launch=True, heard=True, cause=None, pool=POOL, own=None, **world):
    """For one node. Without `launch`, any server is one that the ledger does not know."""
    nodes = {"rc1": Node("rc1", frozenset(flags.split("+")), reason, "10.0.0.1")} if flags else {}
    servers = [Server("id", "rc1", "l", state, "10.0.0.1", cause, "why")] if state else []
    values = {
        "id": "l",
        "node": "rc1",
        "pool": "rc",
        "cloud": "sky",
        "flavour": "small",
        "created": 1000 - age,
        "server": "id",
    }
    launches = {"rc1": Launch(**values | (own or {}))} if launch else {}
    seen = World(1000, {"rc": pool} if pool else {}, nodes, {"sky": servers} if heard else {}, launches, **world)
    return [" ".join([a.do.value, *([a.blame.value] if a.blame else [])]) for a in decide(seen)]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"flags": OFF, "launch": False}, []),
        ({"flags": OFF, "launch": False, "state": State.RUNNING}, ["delete", "withhold"]),
        ({"flags": OFF, "launch": False, "state": State.DELETING}, ["delete", "withhold"]),
        ({"flags": OFF, "state": State.RUNNING}, ["forget"]),
        ({"flags": "DOWN+POWERED_DOWN", "launch": False, "reason": "ResumeTimeout reached"}, ["offer"]),
        ({"flags": OFF + "+DRAIN", "launch": False, "reason": "Prolog error"}, ["offer"]),
        ({"flags": OFF + "+DRAIN", "launch": False, "reason": "ticket 12"}, []),
        ({"flags": OFF + "+DRAIN", "launch": False, "reason": "tigon: leaving the cluster"}, []),
        ({"flags": OFF, "launch": False, "standings": {"rc": Standing(aside_until=1001)}}, ["withhold"]),
        ({"flags": OFF, "launch": False, "standings": {"rc": Standing(aside_until=999)}}, []),
        ({"flags": OFF, "launch": False, "heard": False, "silences": {"sky": Silence(990, "")}}, []),
        ({"flags": OFF, "launch": False, "heard": False, "silences": {"sky": Silence(900, "")}}, ["withhold"]),
        ({"flags": "ALLOCATED+POWERED_DOWN", "launch": False}, []),
        ({"flags": STARTING, "launch": False}, ["launch"]),
        ({"flags": STARTING, "launch": False, "heard": False}, []),
        ({"flags": STARTING, "launch": False, "state": State.RUNNING}, ["delete"]),
        ({"flags": STARTING, "launch": False, "pool": None, "state": State.DELETING}, ["delete", "give up"]),
        ({"flags": STARTING, "own": {"server": ""}}, []),
        ({"flags": STARTING, "own": {"server": ""}, "age": 61}, ["forget"]),
        ({"flags": STARTING, "own": {"server": "", "cause": "no answer"}, "age": 61}, ["give up room"]),
        ({"flags": STARTING, "own": {"server": "", "cause": "over quota"}}, ["give up room"]),
        ({"flags": STARTING, "state": State.FAILED, "cause": Cause.CAPACITY}, ["give up room"]),
        ({"flags": STARTING, "state": State.FAILED}, ["give up boot"]),
        ({"flags": STARTING, "state": State.STOPPED}, ["give up boot"]),
        ({"flags": STARTING, "state": State.RUNNING, "age": 599}, []),
        ({"flags": STARTING, "state": State.RUNNING, "age": 601}, ["give up boot"]),
        ({"flags": STARTING, "state": State.BUILDING, "age": 601}, ["give up room"]),
        ({"flags": BUSY, "state": State.RUNNING, "age": 9999}, []),
        ({"flags": BUSY, "heard": False}, []),
        ({"flags": BUSY, "state": State.UNKNOWN}, []),
        ({"flags": STARTING, "heard": False}, []),
        ({"flags": STARTING, "heard": False, "age": 601}, ["give up room"]),
        # Its jobs are suspended.
        ({"flags": "IDLE+DRAIN+POWER_DOWN", "state": State.RUNNING, "reason": "POWER_DOWN_ASAP"}, []),
        ({"flags": "IDLE+DRAIN", "state": State.RUNNING, "reason": "SlurmdSpoolDir is full"}, ["retire"]),
        ({"flags": BUSY}, ["give up"]),
        ({"flags": BUSY, "state": State.STOPPED}, ["give up"]),
        ({"flags": BUSY, "state": State.FAILED}, []),
        ({"flags": BUSY + "+NOT_RESPONDING", "state": State.FAILED}, ["give up"]),
        ({"flags": BUSY, "state": State.RUNNING, "launch": False}, ["adopt"]),
        ({"flags": BUSY + "+DRAIN", "state": State.RUNNING, "pool": None, "reason": "tigon: leaving"}, []),
        ({"flags": BUSY, "state": State.RUNNING, "own": {"flavour": "former"}}, ["retire"]),
        ({"flags": "DOWN+NOT_RESPONDING", "state": State.RUNNING, "reason": "Not responding"}, ["power down"]),
        ({"flags": "IDLE+DRAIN+INVALID_REG", "state": State.RUNNING, "reason": "Low RealMemory"}, ["give up boot"]),
        ({"flags": STOPPING, "launch": False, "state": State.RUNNING}, ["delete"]),
        ({"flags": STOPPING, "launch": False}, ["offer"]),
        ({"flags": STOPPING, "launch": False, "heard": False}, []),
        ({"flags": "", "launch": False, "state": State.RUNNING}, ["delete"]),
    ],
)
def test_each_pair_of_states_has_its_action(given, expected):
    assert actions(**given) == expected


@pytest.mark.parametrize(("ago", "expected"), [(3599, ["give up"]), (3600, ["launch"])])
def test_a_stopped_pool_gets_another_try_after_an_hour(ago, expected):
    stopped = Standing(failed_boots=3, failed_at=1000 - ago, stopped=True)
    assert actions(STARTING, launch=False, standings={"rc": stopped}) == expected
