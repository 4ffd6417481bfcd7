import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import settings

from tigon.base.problems import InvalidInventory
from tigon.site.checks.inventory import validate
from tigon.site.cluster import Inventory
from tigon.site.plan.plan import Plan
from tigon.site.schema.hardware import Observed

PROJECT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

SMALLEST = {"name": "test", "pools": {"cpu": {}}, "partitions": {"batch": {"pools": ["cpu"]}}}
GROUPS = {"controller": ["mgmt"], "cpu": ["n1", "n2"]}


def _cluster(groups=None, addresses=None, **keys):
    variables = {f"cluster_{key}": value for key, value in (SMALLEST | keys).items()}
    return validate(Inventory(variables, GROUPS | (groups or {}), addresses or {}))


@pytest.fixture(scope="session")
def project():
    return PROJECT


@pytest.fixture(scope="session")
def planned():
    """The plan of the smallest cluster, with the given `cluster_` keys and groups in place of its own."""

    def plan(observed=None, live=False, **keys):
        return Plan(_cluster(**keys), {host: Observed(**seen) for host, seen in (observed or {}).items()}, live)

    return plan


@pytest.fixture(scope="session")
def problems():
    def found(**keys):
        with pytest.raises(InvalidInventory) as refusal:
            _cluster(**keys)
        return [str(problem) for problem in refusal.value.problems]

    return found


@pytest.fixture(scope="session")
def tigon():
    def run(*arguments, status=0, cwd=PROJECT):
        command = [sys.executable, "-m", "tigon", *map(str, arguments)]
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return json.loads(done.stdout) if "--json" in arguments and not status else done.stdout + done.stderr

    return run


@pytest.fixture(scope="session")
def ansible():
    def run(program, *arguments, status=0, cwd=PROJECT):
        command = [sys.executable, "-m", "ansible", program, *map(str, arguments)]
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def write_inventory():
    def write(folder, groups=None, **keys):
        (folder / "group_vars").mkdir(parents=True, exist_ok=True)
        hosts = {group: {"hosts": dict.fromkeys(names)} for group, names in (GROUPS | (groups or {})).items()}
        (folder / "hosts.yml").write_text(yaml.safe_dump(hosts))
        variables = {f"cluster_{key}": value for key, value in (SMALLEST | keys).items()}
        (folder / "group_vars/all.yml").write_text(yaml.safe_dump(variables, sort_keys=False))
        return folder

    return write
