import json
import urllib.request

import pytest
from labs import survey

USER = "researcher@login1"


class Amazon:
    """The lab's AWS behind the cluster's back, and the cluster as its people see it."""

    def __init__(self, lab):
        self.lab, self.user, self.key = lab, lab.host(USER), lab.cloud_settings("amazon")["credentials"]
        self.s3, self.known = survey.stocked(lab), set()

    def call(self, path, **body):
        request = urllib.request.Request(
            f"{self.key['endpoint']}/lab/{path}", json.dumps(body).encode(), {"Authorization": self.key["id"]}
        )
        request.add_header("Content-Type", "application/json")
        return json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request))

    def conditions(self, **conditions):
        self.call("conditions", **conditions)

    def instances(self, alive=False):
        """Those of this test."""
        made = self.call("truth")["instances"].items()
        return {name: each for name, each in made if name not in self.known and not (alive and each["ended"])}

    def instance_of(self, node):
        address = self.lab.admin("mgmt", f"scontrol show node {node} | grep -oP 'NodeAddr=\\K\\S+'")
        return next(name for name, each in self.instances(alive=True).items() if each["address"] == address)

    def submit(self, options="", script="true"):
        return self.lab.submit(USER, f"-o %j.out -p all {options}", script)

    def holding(self, options=""):
        wait = "until [ -e go-$SLURM_JOB_ID ]; do sleep 0.5; done"
        trap = "trap 'echo term >>began-$SLURM_JOB_ID; exit 1' TERM"
        return self.submit(options, f"{trap}; echo began $(hostname) >>began-$SLURM_JOB_ID; {wait}")

    def hold(self, options=""):
        job = self.holding(options)
        self.lab.eventually(lambda: self.starts(job))
        return job

    def starts(self, job):
        """The node of each."""
        return [line.split()[1] for line in self.user.run(f"grep began began-{job}").stdout.splitlines()]

    def release(self, *jobs):
        self.user.check_output("touch " + " ".join(f"go-{job}" for job in jobs))
        assert [self.ended(job) for job in jobs] == ["COMPLETED"] * len(jobs)

    def ended(self, job):
        self.lab.eventually(lambda: not self.user.run(f"squeue -h -j {job}").stdout)
        return self.lab.eventually(lambda: (state := self.lab.ended(USER, job)) != "NODE_FAIL" and state)

    def send_traffic(self):
        """A lab has no way out, so the node itself stands for the site, and for an instance in another zone."""
        send = "ip address add $0/32 dev lo; for _ in $(seq 128); do head -c 8192 /dev/zero >/dev/udp/$0/9; done"
        each = "bash -ec 'for to in 192.0.2.1 10.250.2.9; do bash -ec \"$0\" $to; done'"
        self.lab.admin("login1", f"cd /; srun -p bought {each} '{send}'")
        (server,) = self.instances()
        query = f"SELECT sent, crossed FROM instances WHERE crossed > 500000 AND server = '{server}'"
        return self.lab.eventually(lambda: self.ledger(query))[0]

    def seen_by_owner(self, job):
        """Its line in a plain squeue, in a login shell."""
        lines = self.user.check_output("bash -lc squeue").splitlines()
        return next((line for line in lines if line.split()[0] == job), "")

    def status(self):
        return json.loads(self.lab.admin("mgmt", "tigon-cloud status --json"))

    def ledger(self, query):
        rows = f"sqlite3.connect('costs.sqlite', 60, isolation_level=None).execute({query!r}).fetchall()"
        program = f"import json, sqlite3; print(json.dumps({rows}))"
        return json.loads(self.lab.host("mgmt").check_output("cd /var/lib/tigon-cloud && python3 -c %s", program))

    def afresh(self):
        """With the prices read again, and with no market set aside."""
        self.lab.admin("mgmt", "systemctl stop tigon-cloud.timer tigon-cloud")
        for table in ("trends", "setbacks"):
            self.ledger(f"DELETE FROM {table}")
        self.lab.admin("mgmt", "rm /run/tigon-cloud/status.json; systemctl start tigon-cloud.timer")
        self.lab.eventually(lambda: not self.status()["stale"])

    def at_rest(self):
        off = {state for name, state in self.lab.nodes().items() if name.startswith(("bought", "lent"))}
        billed = not self.ledger("SELECT launch FROM instances WHERE ended = 0")
        return off == {"IDLE+CLOUD+POWERED_DOWN"} and not self.instances(alive=True) and billed


@pytest.fixture
def amazon(lab):
    """After each test, every node must come back by itself, with no instance left, and no bill open."""
    amazon = Amazon(lab)
    amazon.known = set(amazon.call("truth")["instances"])
    yield amazon
    if lab.failed:
        return
    amazon.conditions()
    lab.admin("mgmt", "scancel -u researcher")
    amazon.afresh()
    lab.eventually(amazon.at_rest)
