import io
import json
import re
import subprocess
import tarfile
from collections import Counter

import pytest

from tigon.inventory import backup_files

RESEARCHER = "researcher@login1"
FOLDER = "/var/backups/tigon/lab"
NOTE = "echo $SLURM_JOB_NAME$SLURM_ARRAY_TASK_ID >> restore/ran"


def fetch(lab, host, path, target):
    command = ["ssh", "-F", lab.ssh_config, host, "cat", path]
    target.write_bytes(subprocess.run(command, capture_output=True, check=True).stdout)
    return target


def names(lab, host):
    return lab.admin(host, f"ls -A {FOLDER} 2>/dev/null || true").split()


def opened(lab, path):
    (folder := path.with_name("opened")).mkdir()
    backup_files.read(path, "lab", folder, [lab.inventory / ".tigon/_lab/key"], None)
    return {part.name: part.read_bytes() for part in folder.iterdir()}


def test_the_timer_leaves_an_encrypted_backup_of_everything_on_another_host(lab, tmp_path):
    job = lab.submit(RESEARCHER, "--hold --export=TOKEN=hush-hush", "true")
    assert lab.host("mgmt").service("tigon-backup.timer").is_running
    lab.admin("mgmt", f"rm -rf {FOLDER}; systemctl start tigon-backup; systemctl start tigon-backup; scancel {job}")
    (name,) = names(lab, "mgmt")
    copy = fetch(lab, "login1", f"{FOLDER}/{name}", tmp_path / name)
    assert lab.host(RESEARCHER).run(f"cat {FOLDER}/{name}").failed
    assert not re.search(b"slurm_key|manifest.json", copy.read_bytes())
    parts = opened(lab, copy)
    for stored in ("secrets.json", "hosts.json"):
        assert parts[stored] == (lab.inventory / ".tigon/_lab/lab" / stored).read_bytes()
    with tarfile.open(fileobj=io.BytesIO(parts["state.tar.gz"])) as state:
        assert b"hush-hush" in state.extractfile(f"hash.{int(job) % 10}/job.{job}/environment").read()
    assert "backup" not in lab.tigon("status")


def test_old_backups_go_only_after_a_new_one_is_whole(lab):
    old = [f"lab-202001{day}T000000Z.tar.age" for day in range(10, 30)]
    for host in ("mgmt", "login1"):
        lab.admin(host, f"rm -rf {FOLDER}; mkdir -pm700 {FOLDER}; cd {FOLDER}; touch {' '.join(old)}")
    # A file system of its own, too small for any backup.
    small = f"mount -t tmpfs -o size=16k tmpfs {FOLDER}; cd {FOLDER}; touch {' '.join(old)}; tigon-backup || ls -A"
    assert lab.admin("mgmt", f"unshare --mount sh -ec '{small}'").split() == old == names(lab, "login1")
    assert "too little space" in json.dumps(json.loads(lab.tigon("status", "--json"))["notes"])
    lab.admin("mgmt", "tigon-backup")
    assert names(lab, "mgmt")[:-1] == old[-13:]
    assert names(lab, "login1") == names(lab, "mgmt")


class Queue:
    """A backup of jobs of each kind, of which some have run since."""

    def __init__(self, lab, folder):
        self.lab, self.user = lab, lab.host(RESEARCHER)
        self.user.check_output("rm -rf restore; mkdir restore")
        self.goes_on, self.ends = (
            self.submit(name, "", f"; until [ -e restore/{name} ]; do sleep 0.5; done") for name in ("goes_on", "ends")
        )
        lab.eventually(lambda: len(self.ran()) == 2)
        # They are free to start, and wait only for a partition that the restore brings up.
        lab.admin("mgmt", "scontrol update partition=cloud state=down")
        self.runs, self.waits, self.array = self.submit("runs"), self.submit("waits"), self.submit("task", "-a 1-3")
        self.own_hold = self.submit("own_hold", "--hold")
        lab.playbook("playbooks/backup.yml", tigon_backup_folder=str(folder))
        (self.backup,) = folder.iterdir()
        later = f"scontrol update jobid={self.waits} starttime=now+1hour"
        lab.admin("mgmt", f"{later}; {later.replace(self.waits, f'{self.array}_3')}")
        lab.admin("mgmt", "scontrol update partition=cloud state=up")
        self.user.check_output("touch restore/ends")
        for job in (self.ends, self.runs, f"{self.array}_1", f"{self.array}_2"):
            assert lab.ended(RESEARCHER, job) == "COMPLETED"
        self.newest = self.submit("newest", "--hold")
        lab.eventually(lambda: lab.job(RESEARCHER, self.newest, "state"))

    def submit(self, name, options="", more=""):
        return self.lab.submit(RESEARCHER, f"-J {name} -o /dev/null --mem=10M {options}", f"set -e; {NOTE}{more}")

    def ran(self):
        return Counter(self.user.run("cat restore/ran").stdout.split())

    def held(self):
        shown = map(str.split, self.user.check_output("squeue --me -hr -t PD -o '%i %Q'").splitlines())
        return {job for job, priority in shown if priority == "0"}

    def restore(self):
        self.lab.spoil()
        self.lab.admin("mgmt", "systemctl stop slurmctld; rm -rf /var/lib/slurm/slurmctld/*")
        return " ".join(self.lab.playbook("playbooks/restore.yml", tigon_backup=str(self.backup)).split())

    def settle(self):
        """Once a new job has run, so has each older one that could."""
        job = self.submit("probe")
        assert self.lab.ended(RESEARCHER, job) == "COMPLETED"
        assert int(job) > int(self.newest)
        self.user.check_output("touch restore/goes_on")
        assert self.lab.ended(RESEARCHER, self.goes_on) == "COMPLETED"


@pytest.fixture
def queue(lab, tmp_path):
    try:
        yield Queue(lab, tmp_path)
    finally:
        lab.admin("mgmt", "scontrol update partition=cloud state=up; scancel --user=researcher")


@pytest.mark.quick
def test_after_the_controller_is_lost_what_has_run_is_held_and_the_rest_goes_on(lab, queue):
    history = f"sacct -nPD -j {queue.runs},{queue.ends} -o jobid,state,start,end"
    before = set(queue.user.check_output(history).splitlines())
    output = queue.restore()
    queue.settle()
    lab.eventually(lambda: {"waits", "task3"} <= set(queue.ran()))
    assert queue.ran() == Counter(["goes_on", "ends", "runs", "task1", "task2", "waits", "task3", "probe"])
    lab.eventually(lambda: queue.ends in queue.held())
    assert queue.held() == {queue.ends, queue.runs, f"{queue.array}_1", f"{queue.array}_2", queue.own_hold}
    assert f"s {queue.runs} {queue.array}_[1-2]: held, since it has run" in output
    assert before <= set(queue.user.check_output(history).splitlines())
    assert b"slurm_key" not in queue.backup.read_bytes()
    queue.user.check_output(f"scontrol release {queue.runs}")
    lab.eventually(lambda: queue.ran()["runs"] == 2)


def test_after_the_database_is_lost_too_no_job_starts_unasked(lab, queue):
    lab.admin("mgmt", "systemctl stop slurmctld slurmdbd; mariadb -e 'DROP DATABASE slurm_acct_db'")
    output = queue.restore()
    # Slurm finds a job gone when its node registers, which otherwise may take half an hour.
    register = f"ssh $(squeue -hj {queue.ends} -o %N) systemctl restart slurmd"
    lab.eventually(lambda: queue.ends in queue.held() or not lab.host("mgmt").run(register))
    queue.settle()
    assert queue.ran() == Counter(["goes_on", "ends", "runs", "task1", "task2", "probe"])
    tasks = (f"{queue.array}_{task}" for task in (1, 2, 3))
    assert queue.held() == {queue.ends, queue.runs, queue.waits, *tasks, queue.own_hold}
    assert f"s {queue.runs} {queue.waits} {queue.array}_[1-3]: held, since nothing tells" in output
