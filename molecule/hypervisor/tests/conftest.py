import json
import shlex

import pytest
from labs.states import step

USER = "researcher@login1"


class Vms:
    """The cluster as a researcher sees it. A job has one core and 1 GiB unless it says otherwise."""

    def __init__(self, lab):
        self.lab, self.user = lab, lab.host(USER)

    def write(self, path, text):
        self.user.check_output("printf %%s %s >%s", text, path)

    def submit(self, script, options="", image="debian13", node="hv1", arguments=""):
        lines = ["#!/bin/bash", f"#SBATCH --vm-image={image}" if image else "#SBATCH -p hv", script, ""]
        self.write("job.sh", "\n".join(lines))
        return self.user.check_output(
            f"ulimit -Sn 1024; sbatch --parsable -o %j.out {f'-w {node}' * bool(node)} {options} job.sh {arguments}"
        )

    def output(self, job):
        return self.user.run(f"cat {job}.out").stdout

    def shows(self, job, text):
        def shown():
            over = not self.queued(job)
            output = self.output(job)
            assert text in output or not over, output
            return text in output and output

        return self.lab.eventually(shown, 900)

    def queued(self, job):
        return self.user.run(f"squeue -h -j {job} -o %T").stdout.strip()

    def end(self, job):
        """Its state and exit code."""
        self.lab.eventually(lambda: not self.queued(job), 900)
        self.lab.ended(USER, job)
        return self.lab.job(USER, job, "state,exitcode")

    def run(self, script, options="", **more):
        job = self.submit(script, options, **more)
        assert self.end(job) == "COMPLETED|0:0", self.output(job)
        return [line for line in self.output(job).splitlines() if not line.startswith("tigon: ")]

    def hold(self, options="", before=":", **more):
        job = self.submit(f"{before}; echo began; until [ -e go-$SLURM_JOB_ID ]; do sleep 1; done", options, **more)
        self.shows(job, "began")
        return job

    def release(self, job):
        self.user.check_output(f"touch go-{job}")
        assert self.end(job) == "COMPLETED|0:0", self.output(job)

    def exec(self, command, image="debian13", before=""):
        return self.user.run(f"{before} srun -Q -p hv -w hv1 tigon vm exec {image} sh -c {shlex.quote(command)}")

    def listed(self):
        return {vm["job"]: vm for vm in json.loads(self.user.check_output("tigon vm list --json"))}

    def qemu(self, job, node="hv1"):
        (pid,) = self.lab.admin(node, f"pgrep -f '^/usr/bin/qemu.*/var/local/tmp/{job}/'").split()
        return pid

    def remains(self, node="hv1"):
        processes = "pgrep -a -u researcher,tigon-vm,tigon-outbound || :"
        return self.lab.admin(node, f"{processes}; ls /var/local/tmp; find /var/cache -name '.*.draft'")

    def clean(self, node="hv1"):
        self.lab.eventually(lambda: not self.remains(node) and self.lab.nodes()[node] == "IDLE", 120)
        return True


@step
def template(lab):
    Vms(lab).run("true")


@step
def own_images(lab):
    """`mine` has a file of its own, and `second` is a black box of that, saved with one more line."""
    vms = Vms(lab)
    vms.run("echo installed | sudo tee /opt/tool; echo untouched >outside", "--vm-save=mine")
    vms.run("echo again >>/opt/tool", "--vm-save=second", image="mine")


@step
def debian12(lab):
    with lab.editing() as values:
        values["cluster_images"]["debian12"] = {}
    lab.playbook("site.yml")


@pytest.fixture
def vms(lab):
    return Vms(lab)
