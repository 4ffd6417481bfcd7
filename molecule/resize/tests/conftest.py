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
    "until [ -e stop ]; do sbatch -J stream -o /dev/null --wrap 'sleep 2' || echo REFUSED; sleep 3; done; echo ENDED"
)


class Site:
    """The operator's hands: edits to the inventory, and jobs that run until they are let go."""

    def __init__(self, lab):
        self.lab, self.user = lab, lab.host(RESEARCHER)
        self.editing, self.nodes = lab.editing, lab.nodes

    def place(self, host, group):
        """Puts a host in a group, or for None takes it out of the inventory."""
        with self.editing("hosts.yml") as groups:
            for each in groups.values():
                each["hosts"].pop(host, None)
            if group:
                groups.setdefault(group, {"hosts": {}})["hosts"][host] = None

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

    def partitions(self):
        shown = self.lab.admin("mgmt", "scontrol -o show partitions")
        return dict(re.findall(r"^PartitionName=(\S+) .* Nodes=(\S+)", shown, re.MULTILINE))


@pytest.fixture(scope="module")
def site(lab):
    return Site(lab)


@pytest.fixture(scope="module")
def stream(lab, site):
    """A two-node MPI job, and a short job every few seconds, until the test calls it to end them."""
    site.user.check_output("rm -f stop; printf %s > mpi.c && mpicc -o mpi mpi.c", MPI)
    mpi = lab.submit(RESEARCHER, "-J mpi -p physical -N2 --mem=300M", "srun --mpi=pmix ./mpi")
    lab.eventually(lambda: site.user.run(f"squeue -hs -j {mpi} -o %i").stdout.count(".0"))
    site.user.check_output("setsid -f sh -c %s > stream.log 2>&1 < /dev/null", STREAM)

    def end():
        assert site.queued(mpi) == "RUNNING"
        site.user.check_output("touch stop")
        lab.eventually(
            lambda: "ENDED" in site.user.check_output("cat stream.log") and not site.user.check_output("squeue -h")
        )
        return site.user.check_output("cat stream.log")

    yield end
    site.user.run("touch stop")
