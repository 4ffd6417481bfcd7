import contextlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import testinfra
import yaml

from tigon.base.root import as_root
from tigon.base.timing import timed
from tigon.clouds.kinds import connect
from tigon.inventory import clouds, offline
from tigon.inventory.folders import lab_folder, servers_folder
from tigon.lab import control, machine
from tigon.lab.layout import find, lab_id
from tigon.lab.stand_in import cloud_access

PROJECT = Path(__file__).parents[3]
INVENTORY = PROJECT / "molecule/inventory"

_SOCKETS = tempfile.TemporaryDirectory(prefix="tigon-", dir="/tmp")  # a socket's path must be short


class _Unsafe(str):
    """Text that Ansible is not to read as a template."""


class _Loader(yaml.SafeLoader):
    pass


class _Dumper(yaml.SafeDumper):
    pass


_Loader.add_constructor("!unsafe", lambda _, node: _Unsafe(node.value))
_Dumper.add_representer(_Unsafe, lambda dumper, text: dumper.represent_scalar("!unsafe", str(text)))


class Lab:
    """A scenario's cluster, as its users and its operator reach it."""

    def __init__(self, scenario, inventory=INVENTORY):
        self.scenario, self.inventory = scenario, inventory
        self.spoiled = self.failed = False
        self.ssh_config = str(lab_folder(inventory) / "ssh_config")
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
        self.environment["ANSIBLE_ROLES_PATH"] = f"{PROJECT}/roles:{PROJECT}/molecule/roles"
        self.environment["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"

    def spoil(self):
        """The next test gets a new copy of the cluster. An edit of the inventory or a failure does this too."""
        self.spoiled = True

    @property
    def record(self):
        return find(lab_id(self.inventory))

    @property
    def hosts(self):
        return self.record.hosts

    def address(self, host, network=0):
        return list(self.hosts[host].addresses.values())[network].partition("/")[0]

    def is_running(self, host):
        return control.states(self.record)[host]

    def tigon(self, *arguments):
        command = [sys.executable, "-m", "tigon", *arguments, "-i", self.inventory]
        if arguments[:2] in (("lab", "up"), ("lab", "down")):
            self.spoil()
            self.log_out()
        options = {"cwd": PROJECT, "env": self.environment, "capture_output": True, "text": True}
        try:
            with timed("hosts" if arguments[0] == "lab" else "tests", " ".join(arguments)):
                return subprocess.run(command, **options, check=True).stdout
        except subprocess.CalledProcessError as failure:
            failure.add_note(failure.stdout + failure.stderr)
            raise

    def host(self, name):
        """`name` may be USER@HOST. Commands share one login, since a login costs more than most of them."""
        shared = f"-oControlPath={_SOCKETS.name}/%C -oServerAliveInterval=30 -oServerAliveCountMax=10"
        return testinfra.get_host(f"ssh://{name}", ssh_config=self.ssh_config, timeout=60, ssh_extra_args=shared)

    @staticmethod
    def log_out():
        for socket in Path(_SOCKETS.name).iterdir():
            subprocess.run(["ssh", "-Fnone", "-S", socket, "-O", "exit", "any"], capture_output=True)

    def admin(self, name, command):
        return self.host(name).check_output("sudo sh -ec %s", command)

    def start(self, *arguments, before=(), **variables):
        command = [*before, sys.executable, "-m", "ansible", "playbook", "-i", self.inventory, *arguments]
        return subprocess.Popen(
            [*command, "-e", json.dumps(variables)], cwd=PROJECT, env=self.environment,
            text=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        )  # fmt: skip

    def playbook(self, *arguments, status=0, **options):
        with timed("playbooks", Path(arguments[0]).name), self.start(*arguments, **options) as run:
            output = run.stdout.read()
        self.log_out()  # so that what follows meets the users, groups and logins as the run has left them
        assert run.returncode == status, output
        return output

    def keys(self, file="group_vars/all.yml"):
        return yaml.load((self.inventory / file).read_text(), _Loader)

    @contextlib.contextmanager
    def editing(self, file="group_vars/all.yml"):
        self.spoil()
        values = self.keys(file)
        yield values
        (self.inventory / file).write_text(yaml.dump(values, Dumper=_Dumper, sort_keys=False))

    def place(self, host, group):
        """Puts a host in a group, or for None takes it out of the inventory."""
        with self.editing("hosts.yml") as groups:
            for each in groups.values():
                each["hosts"].pop(host, None)
            if group:
                groups.setdefault(group, {"hosts": {}})["hosts"][host] = None

    def cut_power(self, *names):
        """Of these hosts, or of all."""
        self.spoil()
        self.log_out()
        as_root(machine.cut_power, identity=lab_id(self.inventory), names=list(names))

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
        began = time.monotonic()
        while not (answer := condition()):
            assert time.monotonic() < began + seconds, "The condition never came true."
            time.sleep(0.2 if time.monotonic() < began + 15 else 1)  # what takes longer needs the processor
        return answer

    def submit(self, who, options, script):
        return self.host(who).check_output(f"sbatch --parsable {options} --wrap {shlex.quote(script)}")

    def await_start(self, who, job):
        """Until a step runs. The state RUNNING comes sooner, while a login could still close the job to SSH."""
        self.eventually(lambda: self.host(who).run(f"srun --overlap --jobid={job} true").succeeded)

    def job(self, who, job, field):
        return self.host(who).check_output(f"sacct -nPX -j {job} -o {field}")

    def ended(self, who, job):
        """The state that the job ended in."""
        running = ("", "PENDING", "RUNNING", "REQUEUED")
        return self.eventually(lambda: (state := self.job(who, job, "state")) not in running and state)

    def keep_journals(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        hosts = self.hosts if self.record else {}
        listed = servers_folder(self.inventory, in_lab=True) / "hosts"
        for name in [*hosts, *(listed.read_text().split() if listed.exists() else ())]:
            command = ["timeout", "60", "ssh", "-F", self.ssh_config, "-oControlPath=none", name, "sudo journalctl -b"]
            with (folder / f"{name}.journal").open("w") as file:
                subprocess.run(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
        for name, host in hosts.items():
            with contextlib.suppress(FileNotFoundError):
                (folder / f"{name}.console").write_bytes((self.record.folder / f"{host.number}.log").read_bytes())


def scenario_of(item):
    """The folder of a test's scenario, which is its parameter `scenario` if it has one. None outside Molecule's."""
    if item.path.is_relative_to(PROJECT / "molecule"):
        return getattr(getattr(item, "callspec", None), "params", {}).get("scenario", item.path.parent.parent)
    return None
