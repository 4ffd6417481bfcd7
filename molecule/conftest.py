import contextlib
import json
import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest
import testinfra
import yaml

from tigon.clouds.kinds import connect
from tigon.inventory import clouds, offline
from tigon.lab import machine
from tigon.lab.layout import lab_id
from tigon.lab.stand_in import cloud_access
from tigon.programs import as_root

PROJECT = Path(__file__).parent.parent

os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}  # no SDK may look for a metadata service


class Lab:
    """A scenario's cluster, as its users and its operator reach it."""

    def __init__(self, scenario):
        self.scenario, self.inventory = scenario, scenario / "inventory"
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
        self.environment["ANSIBLE_ROLES_PATH"] = f"{PROJECT}/roles:{scenario}/roles"
        self.environment["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        self.status = json.loads(self.tigon("lab", "status", "--json"))
        assert self.status["up"], "Run `molecule converge` first."

    def tigon(self, *arguments):
        command = [sys.executable, "-m", "tigon", *arguments, "-i", self.inventory]
        return subprocess.run(
            command, cwd=PROJECT, env=self.environment, capture_output=True, text=True, check=True
        ).stdout

    def host(self, name):
        """`name` may be USER@HOST."""
        return testinfra.get_host(f"ssh://{name}", ssh_config=self.status["ssh_config"], timeout=60, controlpersist=0)

    def admin(self, name, command):
        return self.host(name).check_output("sudo sh -ec %s", command)

    def start(self, *arguments, before=(), **variables):
        command = [*before, sys.executable, "-m", "ansible", "playbook", "-i", self.inventory, *arguments]
        return subprocess.Popen(
            [*command, "-e", json.dumps(variables)], cwd=PROJECT, env=self.environment,
            text=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        )  # fmt: skip

    def playbook(self, *arguments, status=0, **options):
        with self.start(*arguments, **options) as run:
            output = run.stdout.read()
        assert run.returncode == status, output
        return output

    @contextlib.contextmanager
    def editing(self, file="group_vars/all.yml"):
        values = yaml.safe_load((self.inventory / file).read_text())
        yield values
        (self.inventory / file).write_text(yaml.safe_dump(values, sort_keys=False))

    def cut_power(self):
        as_root(machine.cut_power, identity=lab_id(self.inventory))

    def power_on(self, *names):
        as_root(machine.power_on, identity=lab_id(self.inventory), names=list(names))

    def nodes(self):
        shown = self.admin("mgmt", "scontrol -o show nodes")
        return dict(re.findall(r"^NodeName=(\S+) .* State=(\S+)", shown, re.MULTILINE))

    def cloud_settings(self, name):
        source = offline.load([str(self.inventory)])
        return clouds.settings(source.cluster, name, cloud_access(source, name))

    def cloud(self, name, **settings):
        """As the control host reaches it."""
        return connect(self.cloud_settings(name) | settings)

    @staticmethod
    def eventually(condition, seconds=300):
        deadline = time.monotonic() + seconds
        while not (answer := condition()):
            assert time.monotonic() < deadline, "The condition never came true."
            time.sleep(0.5)
        return answer

    def submit(self, who, options, script):
        return self.host(who).check_output(f"sbatch --parsable {options} --wrap {shlex.quote(script)}")

    def job(self, who, job, field):
        return self.host(who).check_output(f"sacct -nPX -j {job} -o {field}")

    def ended(self, who, job):
        """The state that the job ended in."""
        running = ("", "PENDING", "RUNNING", "REQUEUED")
        return self.eventually(lambda: (state := self.job(who, job, "state")) not in running and state)


@pytest.fixture(scope="module")
def lab(request):
    return Lab(request.path.parent.parent)


@pytest.fixture(scope="session")
def lab_of():
    """For a lab whose inventory lies elsewhere."""
    return Lab
