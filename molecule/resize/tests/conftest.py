import re

import pytest

RESEARCHER = "researcher@login1"

MPI = """#include <mpi.h>
#include <unistd.h>
int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    for (int mine, stop = 0; !stop; usleep(500000)) {
        mine = !access("stop", F_OK);
        MPI_Allreduce(&mine, &stop, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
"""
STREAM = (
    "until [ -e stop ]; do sbatch -J stream -o /dev/null --wrap 'sleep 1' || echo REFUSED; sleep 2; done; echo ENDED"
)


class Site:
    """The operator's hands: edits to the inventory, and jobs that run until they are let go."""

    def __init__(self, lab):
        self.lab, self.user = lab, lab.host(RESEARCHER)
        self.editing, self.nodes, self.place = lab.editing, lab.nodes, lab.place

    def resize(self, *arguments, **options):
        return self.lab.playbook("playbooks/resize.yml", *arguments, **{"tigon_drain_seconds": 5} | options)

    def hold(self, options, running=True, who=RESEARCHER):
        job = self.lab.submit(
            who, f"-J held -o /dev/null {options}", "until [ -e go-$SLURM_JOB_ID ]; do sleep 0.5; done"
        )
        self.lab.eventually(lambda: not running or self.queued(job) == "RUNNING")
        return job

    def queued(self, job, form="%T"):
        return self.lab.admin("mgmt", f"squeue -h -j {job} -o '{form}'")

    def release(self, *jobs, who=RESEARCHER):
        self.lab.host(who).check_output("touch " + " ".join(f"go-{job}" for job in jobs))
        self.lab.eventually(lambda: not set(jobs) & set(self.lab.admin("mgmt", "squeue -h -o %i").split()))
        assert [self.lab.ended(who, job) for job in jobs] == ["COMPLETED"] * len(jobs)

    def power_off(self, host):
        self.lab.admin(host, "systemd-run --on-active=1 --timer-property=AccuracySec=1 systemctl poweroff")
        self.lab.eventually(lambda: not self.lab.is_running(host))

    def partitions(self):
        shown = self.lab.admin("mgmt", "scontrol -o show partitions")
        return dict(re.findall(r"^PartitionName=(\S+) .* Nodes=(\S+)", shown, re.MULTILINE))


@pytest.fixture
def site(lab):
    return Site(lab)


@pytest.fixture
def stream(lab, site):
    """A two-node MPI job, and a short job every few seconds. None may be refused, lost or restarted."""
    site.user.check_output("rm -f stop; printf %s > mpi.c && mpicc -o mpi mpi.c", MPI)
    mpi = lab.submit(RESEARCHER, "-J mpi -p physical -N2 --mem=300M", "srun --mpi=pmix ./mpi")
    lab.eventually(lambda: site.user.run(f"squeue -hs -j {mpi} -o %i").stdout.count(".0"))
    site.user.check_output("setsid -f sh -c %s > stream.log 2>&1 < /dev/null", STREAM)
    yield
    if lab.failed:
        return
    assert site.queued(mpi) == "RUNNING"
    site.user.check_output("touch stop")
    lab.eventually(lambda: "ENDED" in site.user.check_output("cat stream.log"))
    lab.eventually(lambda: not site.user.check_output("squeue -h"), 60)
    log = site.user.check_output("cat stream.log")
    assert "REFUSED" not in log
    listing = "sacct -nPXD -S now-1day --name=stream,mpi,held -o jobid,state"
    lab.eventually(lambda: not re.search("RUNNING|PENDING", site.user.check_output(listing)))
    rows = (line.split("|") for line in site.user.check_output(listing).splitlines())
    records = [(job, state) for job, state in rows if int(job) >= int(mpi)]
    assert {state for _, state in records} == {"COMPLETED"}
    assert len(records) == len(dict(records))
    submitted = set(re.findall(r"Submitted batch job (\d+)", log))
    assert len(submitted) > 2
    assert submitted <= set(dict(records))
