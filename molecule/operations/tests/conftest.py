import contextlib
import json
import re
import subprocess
import sys
import time
from collections import Counter
from urllib.parse import urlencode

import pytest
from labs.states import step

RESEARCHER = "researcher@login1"
# Each job notes that it ran, so one that is lost or run twice shows even if the accounting agrees.
STREAM = """
until [ -e stop ]; do
    for partition in batch batch cloud; do
        while [ -e pause ]; do touch paused; sleep 0.2; done
        sbatch -p $partition -J stream -o /dev/null --wrap 'sleep 3; echo $SLURM_JOB_ID >> ran' || echo REFUSED
        sleep 2
    done
done
echo ENDED
"""


class Site:
    """The operator's hands and eyes."""

    NODES = ("net1", "net2", "net3", "phys1", "phys2", "rc001")

    def __init__(self, lab):
        self.lab, self.user = lab, lab.host(RESEARCHER)

    def slurm(self, command):
        return self.lab.admin("login1", command)

    def on_node(self, node, command):
        """For those that Ansible does not reach."""
        return self.lab.admin("mgmt", f"ssh -o BatchMode=yes {node} '{command}'")

    def node(self, name):
        return self.slurm(f"sinfo -hN -n {name} -o '%T %E'").splitlines()[0]

    def status(self, *options):
        command = [sys.executable, "-m", "tigon", "status", *options, "-i", self.lab.inventory]
        done = subprocess.run(command, env=self.lab.environment, capture_output=True, text=True)
        assert not done.stderr
        return done.returncode, done.stdout

    def problems(self):
        return [problem["what"] for problem in json.loads(self.status("--json")[1])["problems"]]

    def is_active(self, controller):
        return self.lab.host(controller).run("tigon-cluster active").succeeded

    def prometheus(self, path, asker="mgmt", **values):
        address = self.lab.address("store")
        url = f"http://{address}:9090/api/v1/{path}?{urlencode(values)}"
        return json.loads(self.lab.host(asker).check_output("busybox wget -qO- %s", url))["data"]

    def firing(self, asker="mgmt"):
        alerts = self.prometheus("alerts", asker)["alerts"]
        return {(a["labels"]["alertname"], a["labels"].get("node")) for a in alerts if a["state"] == "firing"}

    def hold(self, options, step="srun"):
        """A job that runs until it is let go, and then starts a step."""
        script = f"until [ -e go-$SLURM_JOB_ID ]; do sleep 0.5; done; {step} sh -c 'echo $SLURM_JOB_ID >> ran'"
        job = self.lab.submit(RESEARCHER, f"-J held -o /dev/null --mem=100M {options}", script)
        self.lab.eventually(lambda: self.state(job) == "RUNNING")
        return job

    def state(self, job):
        return self.slurm(f"squeue -h -t all -j {job} -o %T")

    def release(self, *jobs):
        self.user.check_output("touch " + " ".join(f"go-{job}" for job in jobs))
        self.lab.eventually(lambda: not {"RUNNING", "COMPLETING"} & set(map(self.state, jobs)))
        assert set(map(self.state, jobs)) == {"COMPLETED"}

    def submitted(self):
        return re.findall(r"Submitted batch job (\d+)", self.user.check_output("cat stream.log"))

    def goes_on(self):
        """Waits until a job of the stream that has yet to be submitted has run."""
        before = len(self.submitted())
        self.lab.eventually(
            lambda: set(self.submitted()[before + 1 :]) & set(self.user.check_output("cat ran").split())
        )

    @contextlib.contextmanager
    def saved(self):
        """For the moment of a fault. Slurm puts off a save for up to 5 s, and what it did in those is lost with it."""
        self.user.check_output("rm -f paused; touch pause")
        self.lab.eventually(lambda: self.user.file("paused").exists and not self.slurm("squeue -h -n stream"))
        save = "stat -c %Y /var/lib/slurm/slurmctld/job_state || echo 0"
        quiet = int(self.slurm("date +%s"))
        self.lab.eventually(lambda: int(self.lab.admin("mgmt", save)) > quiet or time.time() > quiet + 6)
        yield
        self.user.check_output("rm pause")

    def await_nodes(self):
        self.lab.eventually(lambda: all(self.node(name) == "idle none" for name in self.NODES))


@step
def two_controllers(lab):
    lab.place("mgmt2", "controller")
    with lab.editing() as keys:
        keys["cluster_failover"] = {"after": "30s"}
    lab.tigon("lab", "up")
    lab.playbook("site.yml")


@pytest.fixture
def site(lab):
    (site := Site(lab)).await_nodes()
    return site


@pytest.fixture
def stream(lab, site):
    """Of its jobs and the held ones, none may be refused, lost or run twice."""
    site.user.check_output("rm -f stop; : >ran; setsid -f sh -c %s > stream.log 2>&1 < /dev/null", STREAM)
    first = int(lab.eventually(site.submitted)[0])
    yield
    if lab.failed:
        return
    site.goes_on()
    site.user.check_output("touch stop")
    lab.eventually(lambda: "ENDED" in site.user.check_output("cat stream.log") and not site.slurm("squeue -h"))
    submitted, ran = site.submitted(), Counter(site.user.check_output("cat ran").split())
    assert site.user.check_output("grep -v '^Submitted' stream.log") == "ENDED"
    assert len(submitted) == len(set(submitted)) > 2
    assert [job for job in submitted if ran[job] != 1] == []

    def records():
        listed = site.slurm("sacct -anPXD -S now-1day --name=stream,held -o jobid,state").splitlines()
        return [(job, state) for job, state in (line.split("|") for line in listed) if int(job) >= first]

    lab.eventually(lambda: not {"RUNNING", "PENDING"} & {state for _, state in records()})
    assert sorted(records()) == sorted((job, "COMPLETED") for job in ran)
