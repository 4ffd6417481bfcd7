"""What a test begins with: a converged cluster, and any steps after that. Each is built once, as a snapshot."""

import contextlib
import datetime
import inspect
import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from tigon.base.timing import timed
from tigon.images.recipe import digest
from tigon.inventory.folders import lab_folder
from tigon.lab import control, snapshots

from . import content
from .lab import INVENTORY, Lab

# These lie among the lab's secrets, and so are saved and removed with it.
_NOTE = lab_folder(INVENTORY) / "test-state.json"
_KEYS = lab_folder(INVENTORY) / "test-inventory"

# A cluster ages: its backups fall behind, and Debian has updates for its images.
_TODAY = str(datetime.date.today())

_steps, _unbuilt = {}, set()


def step(function):
    """Makes a function of a lab into a step that tests can begin after: `@pytest.mark.after("its_name")`."""
    assert _steps.setdefault(function.__name__, function) is function, f"Two steps are called {function.__name__}."
    return function


@dataclass(frozen=True)
class State:
    cluster: Path
    steps: tuple = ()

    @classmethod
    def of(cls, scenario, steps=()):
        return cls((scenario / "cluster").resolve(strict=True), tuple(steps))

    @property
    def label(self):
        return "+".join([self.cluster.parent.name, *self.steps])

    @property
    def name(self):
        files = [Path(inspect.getfile(_steps[name])) for name in self.steps]
        return f"{self.label}.{digest([content.of_cluster(self.cluster), _TODAY], files)}"


def _noted():
    return json.loads(_NOTE.read_text()) if _NOTE.exists() else {}


def _note(**values):
    _NOTE.write_text(json.dumps(_noted() | values))


def _put_inventory(source):
    for path in INVENTORY.iterdir():
        if path.name not in (".tigon", "controller.yml"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    shutil.copytree(source, INVENTORY, dirs_exist_ok=True)


def begin(lab, state):
    """Hosts on which no playbook has run."""
    lab.log_out()
    with timed("hosts", "down"):
        control.down(INVENTORY)
    _put_inventory(state.cluster)
    lab.tigon("lab", "up")
    _note(begun=state.name)


def enter(lab, state, fresh):
    """With `fresh`, no other test has run on this copy."""
    noted = _noted()
    if noted.get("state") != state.name or not noted["whole"] or (fresh and noted["used"]) or _is_down(lab):
        if state.name in snapshots.names(INVENTORY) and noted.get("begun") != state.name:
            _restore(lab, state)
        else:
            assert state not in _unbuilt, f"{state.label} could not be built for an earlier test."
            _unbuilt.add(state)
            _build(lab, state)
            _unbuilt.remove(state)
    lab.spoiled = False
    _note(whole=False, used=True)  # should the test be cut short


def leave(lab):
    if not lab.spoiled:
        lab.admin("mgmt", "squeue --all --noheader --format=%F | sort -u | xargs -r scancel")
        lab.eventually(lambda: not lab.admin("mgmt", "squeue --all --noheader"))
        with contextlib.suppress(AssertionError):  # a new copy is then the quicker way
            _await_nodes(lab, 120 if _is_slow(lab) else 10)
            _note(whole=True)


def fail(lab):
    lab.spoiled = lab.failed = True
    if _NOTE.exists():
        _note(whole=False)


def _is_down(lab):
    return not lab.record or not all(control.states(lab.record).values())


def _build(lab, state):
    builder = Lab(lab.scenario)
    if state.steps:
        enter(builder, State(state.cluster, state.steps[:-1]), fresh=True)
        _steps[state.steps[-1]](builder)
    else:
        if _noted().get("begun") != state.name or _is_down(lab):  # Molecule may have come first
            begin(builder, state)
        _note(begun=None)
        if (prepare := state.cluster.with_name("prepare.yml")).exists():
            builder.playbook(prepare)
        builder.playbook("site.yml")
    _note(state=state.name, whole=False, nodes=_usable_nodes(lab))
    if "mgmt" in lab.hosts:  # a snapshot would lose the hosts that are OpenStack's servers
        _save(lab, state)


def _save(lab, state):
    shutil.rmtree(_KEYS, ignore_errors=True)
    shutil.copytree(INVENTORY, _KEYS, ignore=shutil.ignore_patterns(".tigon"))
    lab.log_out()
    with timed("hosts", f"save {state.label}"):
        for name in snapshots.names(INVENTORY):
            if name.rpartition(".")[0] == state.label:
                snapshots.forget(INVENTORY, name)
        snapshots.save(INVENTORY, state.name)
        _start(lab)


def _restore(lab, state):
    with timed("hosts", f"restore {state.label}"):
        lab.log_out()
        snapshots.restore(INVENTORY, state.name)
        _put_inventory(_KEYS)
        _start(lab)


def _start(lab):
    lab.tigon("lab", "up")
    patience = 1800 if _is_slow(lab) else 120
    lab.eventually(lambda: lab.host("mgmt").run("sudo sinfo && sudo sacct").succeeded, patience)
    _await_nodes(lab, patience)
    for name in lab.hosts.keys() & {"login1", "front"}:
        lab.eventually(lambda name=name: lab.host(name).run("sudo sinfo").succeeded, patience)


def _is_slow(lab):
    return "mgmt" not in lab.hosts or any(host.kind == "virtual" for host in lab.hosts.values())


def _await_nodes(lab, seconds):
    lab.eventually(lambda: set(_noted()["nodes"]) <= set(_usable_nodes(lab)), seconds)


def _usable_nodes(lab):
    """Those that have registered with this start of the controller."""
    shown = lab.admin("mgmt", "scontrol -o show nodes")
    return re.findall(r"^NodeName=(\S+) .* State=IDLE(?:\+CLOUD)? .* SlurmdStartTime=\d", shown, re.MULTILINE)
