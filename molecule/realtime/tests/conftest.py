import json
import urllib.parse

import pytest
from labs.states import step

# The count lives in memory, so an unbroken one shows that the job was neither restarted nor robbed of a step.
COUNTER = """echo began >>began-$SLURM_JOB_ID; trap 'echo warned >>began-$SLURM_JOB_ID; exit 1' TERM
until [ -e go-$SLURM_JOB_ID ]; do n=$((n + 1)); echo count $n; sleep 0.5; done; echo done"""


class Cluster:
    def __init__(self, lab):
        self.lab, self.owners = lab, {}

    def slurm(self, command):
        return self.lab.admin("mgmt", command)

    def run(self, job, command):
        return self.lab.host(self.owners[job]).run(command).stdout.strip()

    def submit(self, options, user="researcher", script=COUNTER):
        job = self.lab.submit(f"{user}@login1", f"-o %j.out {options}", script)
        self.owners[job] = f"{user}@login1"
        return job

    def start(self, options, until="count", **more):
        job = self.submit(options, **more)
        self.lab.eventually(lambda: until in self.output(job), 900)
        return job

    def fill(self, *nodes, options="-c2"):
        """One job for each, the oldest first. Slurm counts whole seconds, so each runs for one before the next."""
        return [self.start(f"-w {node} {options}", until="count 3") for node in nodes]

    def urgent(self, options="", user="beamline", wait=True):
        return (self.start if wait else self.submit)(f"-p realtime {options}", user=user)

    def output(self, job):
        return self.run(job, f"cat {job}.out")

    def counts(self, job):
        return [int(line.split()[1]) for line in self.output(job).splitlines() if line.startswith("count ")]

    def events(self, job):
        return self.run(job, f"cat began-{job}").split()

    def shown(self, job, field="State"):
        return self.run(job, f"squeue -h -t all -j {job} -O {field}:")

    def states(self, *jobs):
        return [self.shown(job) for job in jobs]

    def seen_by_owner(self, job):
        return next(line for line in self.run(job, "bash -lc squeue").splitlines() if line.split()[0] == job)

    def becomes(self, job, state):
        self.lab.eventually(lambda: self.shown(job) == state)

    def finish(self, job):
        self.run(job, f"touch go-{job}")
        self.becomes(job, "COMPLETED")

    def record(self, job):
        """Once the service has closed it."""

        def closed():
            jobs = json.loads(self.slurm("tigon-realtime report"))["jobs"]
            return next((each for each in jobs if each["job"] == job and each["ended"]), None)

        return self.lab.eventually(closed)

    def fates(self, job):
        fates = {victim["job"]: victim["fate"] for victim in self.record(job)["victims"]}
        counted = self.totals()["victims"]
        assert all(counted[fate] >= list(fates.values()).count(fate) for fate in fates.values())
        return fates

    def totals(self):
        return json.loads(self.slurm("tigon-realtime report"))["totals"]

    def metric(self, query):
        address = json.loads(self.slurm("cat /etc/tigon/cluster.json"))["monitors"][0]
        url = f"http://{address}/api/v1/query?query={urllib.parse.quote(query)}"
        found = json.loads(self.lab.host("mgmt").check_output("busybox wget -qO- %s", url))["data"]["result"]
        return [float(each["value"][1]) for each in found]

    def has_metered(self, kind):
        """Whether Prometheus comes to agree with the report on these node-hours, and they are some."""
        query = f'tigon_realtime_node_hours_total{{kind="{kind}"}}'
        return self.lab.eventually(lambda: self.metric(query) == [self.totals()[f"{kind}_node_hours"]] != [0])

    def use(self, **keys):
        with self.lab.editing() as values:
            values["cluster_realtime"] |= keys
        self.lab.playbook("playbooks/resize.yml")

    def at_rest(self):
        return not self.slurm("squeue -ah") and "tigon" not in self.slurm("scontrol show reservations")


@step
def pause(lab):
    Cluster(lab).use(policy="pause")


@step
def auto(lab):
    Cluster(lab).use(policy="auto", hibernate_time="10m")


@pytest.fixture
def cluster(lab):
    """After each test, no node may stay held."""
    yield (cluster := Cluster(lab))
    if lab.failed:
        return
    lab.admin("mgmt", "squeue -aho %i | xargs -r scancel; systemctl start tigon-realtime.path tigon-realtime.timer")
    lab.eventually(cluster.at_rest)
