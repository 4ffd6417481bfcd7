import json
from collections import Counter

import pytest

USER = "researcher@login1"


class Sky:
    """The lab's cloud behind the cluster's back, and the cluster as its people see it."""

    def __init__(self, lab):
        self.lab, self.cloud, self.user = lab, lab.cloud("sky"), lab.host(USER)
        self.since = len(self.truth()["calls"])

    def faults(self, **faults):
        self.cloud.call("PUT", "/faults", faults)

    def truth(self):
        return self.cloud.call("GET", "/truth")

    def servers(self, prefix=("near", "far")):
        return [server for server in self.truth()["servers"] if server["node"].startswith(prefix)]

    def server(self, node):
        (found,) = self.servers(node)
        return found

    def calls(self, kind):
        """How many there have been in this test, for each node."""
        return Counter(call["node"] for call in self.truth()["calls"][self.since :] if call["call"] == kind)

    def submit(self, options="", script="true"):
        return self.lab.submit(USER, f"-o %j.out {options}", script)

    def hold(self, options=""):
        job = self.submit(
            options, "echo began >>began-$SLURM_JOB_ID; until [ -e go-$SLURM_JOB_ID ]; do sleep 0.5; done"
        )
        self.lab.eventually(lambda: self.starts(job))
        return job

    def starts(self, job):
        return self.user.run(f"cat began-{job}").stdout.count("began")

    def release(self, job):
        self.user.check_output(f"touch go-{job}")
        assert self.ended(job) == "COMPLETED"

    def ended(self, job):
        self.lab.eventually(lambda: not self.queued(job))
        return self.lab.eventually(lambda: (state := self.lab.ended(USER, job)) != "NODE_FAIL" and state)

    def queued(self, job, field="State"):
        return self.user.run(f"squeue -h -j {job} -O {field}:").stdout.strip()

    def seen_by_owner(self, job):
        """Its line in a plain squeue, in a login shell."""
        lines = self.user.check_output("bash -lc squeue").splitlines()
        return next((line for line in lines if line.split()[0] == job), "")

    def field(self, job, name):
        return self.lab.job(USER, job, name)

    def status(self):
        return json.loads(self.lab.admin("mgmt", "tigon-cloud status --json"))

    def at_rest(self):
        off = {state for name, state in self.lab.nodes().items() if name.startswith(("near", "far"))}
        return off <= {"IDLE+CLOUD+POWERED_DOWN"} and not self.servers()


@pytest.fixture
def sky(lab):
    """After each test, every elastic node must come back by itself, and no server may be left."""
    yield (sky := Sky(lab))
    if lab.failed:
        return
    sky.faults()
    lab.admin("mgmt", "scancel -u researcher")
    lab.eventually(sky.at_rest)
    # So that no test inherits a longer back-off.
    for name, pool in sky.status()["pools"].items():
        if pool["refusals"] or pool["failed_boots"]:
            lab.admin("mgmt", f"tigon-cloud resume {name}")
