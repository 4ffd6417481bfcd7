"""The outside pool is a real HTCondor, which the user `outsider` runs on the login node."""

import shlex
import subprocess
import tempfile
from pathlib import Path

import pytest
from labs.states import step

from tigon.base.share import cache
from tigon.supply.debian import KEYRING

pytestmark = pytest.mark.after("pilots")

IMAGE = "/project/condor.sqfs"
WITHIN = f"module load Singularity; singularity exec {IMAGE} env CONDOR_CONFIG=/home/outsider/pool/config"
POOL = """include : /etc/condor/condor_config
LOCAL_CONFIG_DIR =
LOCAL_CONFIG_FILE =
CONDOR_HOST = login1
DAEMON_LIST = MASTER, COLLECTOR, NEGOTIATOR, SCHEDD
LOCAL_DIR = /home/outsider/pool
LOG = $(LOCAL_DIR)/log
LOCK = $(LOG)
RUN = $(LOG)
SPOOL = $(LOCAL_DIR)/spool
SEC_PASSWORD_DIRECTORY = $(LOCAL_DIR)/keys
SEC_TOKEN_POOL_SIGNING_KEY_FILE = $(LOCAL_DIR)/keys/POOL
SEC_DEFAULT_AUTHENTICATION = REQUIRED
SEC_DEFAULT_AUTHENTICATION_METHODS = FS, IDTOKENS
TRUST_DOMAIN = outside
UID_DOMAIN = outside
ALLOW_READ = *@outside
ALLOW_WRITE = outsider@*, condor@*
ALLOW_DAEMON = $(ALLOW_WRITE)
ALLOW_NEGOTIATOR = $(ALLOW_WRITE)
ALLOW_ADMINISTRATOR = $(ALLOW_WRITE)
ALLOW_ADVERTISE_MASTER = $(ALLOW_WRITE), pilot@outside
ALLOW_ADVERTISE_STARTD = $(ALLOW_ADVERTISE_MASTER)
NEGOTIATOR_INTERVAL = 3
NEGOTIATOR_CYCLE_DELAY = 1
SCHEDD_INTERVAL = 5
"""
UNIT = f"""[Service]
User=outsider
WorkingDirectory=~
ExecStart=bash -lc '{WITHIN} /usr/sbin/condor_master -f'
[Install]
WantedBy=multi-user.target
"""


class Outside:
    def __init__(self, lab):
        self.lab, self.host = lab, lab.host("outsider@login1")

    def run(self, command):
        return self.host.check_output("bash -lc %s", f"{WITHIN} sh -c {shlex.quote(command)}")

    def submit(self, name, script, project="cms"):
        self.host.check_output("printf %s >%s", f"#!/bin/sh\n{script}\n", f"{name}.sh")
        lines = [f"executable={name}.sh", f"output={name}.out", "should_transfer_files=YES", "request_memory=100"]
        lines += ["request_disk=1000", f'+Project="{project}"', "queue"]
        return self.run(f"printf %s {shlex.quote(chr(10).join(lines))} | condor_submit -terse").split()[0]

    def state(self, job):
        return {"": "gone", "1": "idle", "2": "running"}.get(self.run(f"condor_q {job} -af JobStatus"))

    def pilots(self):
        return self.lab.admin("mgmt", "squeue -h -u tigon-pilot -o %T").split()


def image():
    if not (path := cache() / "tests/condor.sqfs").exists():
        path.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            options = ["--variant=essential", "--include=condor,procps", f"--keyring={KEYRING}"]
            subprocess.run(["mmdebstrap", *options, "trixie", f"{folder}/root"], check=True)
            subprocess.run(["mksquashfs", f"{folder}/root", f"{folder}/image", "-comp", "lz4"], check=True)
            Path(folder, "image").rename(path)
    return path


@step
def pilots(lab):
    with Path(image()).open("rb") as file:
        subprocess.run(["ssh", "-F", lab.ssh_config, "login1", f"cat >{IMAGE}"], stdin=file, check=True)
    pool = Outside(lab)
    pool.host.check_output("umask 077; mkdir -p pool/log pool/spool pool/keys; printf %s >pool/config", POOL)
    pool.host.check_output("umask 077; head -c 64 /dev/urandom >pool/keys/POOL")
    lab.host("login1").check_output("printf %s >/etc/systemd/system/outside-pool.service", UNIT)
    lab.admin("login1", "systemctl enable --now outside-pool")
    rights = "-authz READ -authz ADVERTISE_MASTER -authz ADVERTISE_STARTD"
    token = pool.run(f"condor_token_create -identity pilot@outside {rights}")
    lab.eventually(lambda: "login1" in pool.run("condor_status -schedd -af Name || true"))
    with lab.editing() as inventory:
        rule = {"collector": "login1", "token": token, "image": IMAGE, "constraint": 'Project == "cms"'}
        inventory["cluster_pilots"] = rule | {"idle_time": "20s", "every": "3s"}
    assert token not in lab.playbook("site.yml", "--diff")


@pytest.fixture
def outside(lab):
    pool = Outside(lab)
    lab.eventually(lambda: "login1" in pool.run("condor_status -schedd -af Name || true"))
    return pool


def test_an_outside_job_runs_unprivileged_in_a_pilot_that_leaves_when_no_work_fits(lab, outside):
    since = lab.admin("mgmt", "date +%FT%T")
    other = outside.submit("other", "true", project="atlas")
    job = outside.submit(
        "probe",
        "id -un; hostname; ls -d /home/outsider /home/researcher /project/*; "
        "bash -c ': >/dev/tcp/mgmt/22' && echo reached-the-controller; true",
    )
    lab.eventually(lambda: outside.state(job) == "gone")
    assert outside.host.check_output("cat probe.out").split()[:2] == ["tigon-pilot", "phys1"]
    assert "reached-the-controller" not in outside.host.check_output("cat probe.out")
    assert not {"/home/outsider", "/home/researcher", IMAGE} & set(outside.host.check_output("cat probe.out").split())
    lab.eventually(lambda: not outside.pilots())
    assert set(lab.admin("mgmt", f"sacct -nPX -u tigon-pilot -S {since} -o state").split()) == {"COMPLETED"}
    assert outside.state(other) == "idle"


def test_a_pilot_yields_to_a_local_job_and_the_outside_job_runs_again_after_it(lab, amazon, outside):
    job = outside.submit("long", "sleep 3600")
    lab.eventually(lambda: outside.state(job) == "running")
    local = amazon.hold("-p spill -C phys")
    assert amazon.starts(local) == ["phys1"]
    lab.eventually(lambda: "PREEMPTED" in lab.admin("mgmt", "sacct -nPX -u tigon-pilot -o state"))
    lab.eventually(lambda: outside.state(job) == "idle")
    assert outside.pilots() == []
    amazon.release(local)
    lab.eventually(lambda: outside.state(job) == "running")
    outside.run(f"condor_rm {job}")
    lab.eventually(lambda: not outside.pilots())
