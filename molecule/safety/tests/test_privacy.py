import pytest

RESEARCHER, STUDENT = "researcher@login1", "student@login1"
FOLDERS = "/tmp /var/tmp /dev/shm"
LOOK = (
    "ps -eww -o args; cat /proc/[0-9]*/cmdline; systemctl status --full --no-pager; systemd-cgls --full --no-pager; w"
)
# From the bus itself, which `systemctl status` asks.
LOOK += "; busctl call org.freedesktop.systemd1 /org/freedesktop/systemd1 org.freedesktop.systemd1.Manager"
LOOK += " GetUnitProcesses s -- -.slice"


@pytest.fixture
def running(lab):
    """Starts a job of the researcher's on rc1, which ends with the test."""
    jobs = []

    def start(script, options=""):
        jobs.append(
            job := lab.submit(
                RESEARCHER, f"-w rc1 --mem=100M -o ready-%j {options}", f"{script}\necho ready; sleep 600"
            )
        )
        lab.eventually(lambda: "ready" in lab.host(RESEARCHER).run(f"cat ready-{job}").stdout)
        return job

    yield start
    lab.host(RESEARCHER).check_output(f"scancel {' '.join(jobs)}")


def test_a_jobs_temporary_files_are_its_own_and_go_with_it(lab, running):
    job = running(f"for folder in {FOLDERS}; do echo $SLURM_JOB_ID >$folder/result-$SLURM_JOB_ID; done")
    read = f"sh -c 'for folder in {FOLDERS}; do cat $folder/result-{job}; done'"
    assert lab.host(STUDENT).run(f"srun -w rc1 --mem=100M {read}").stdout == ""
    assert lab.host(RESEARCHER).check_output(f"srun --overlap --jobid={job} {read}").split() == [job] * 3
    over_ssh = f"ssh -o BatchMode=yes rc1 cat /tmp/result-{job} /dev/shm/result-{job}"
    assert lab.host(RESEARCHER).check_output(over_ssh).split() == [job] * 2
    lab.host(RESEARCHER).check_output(f"scancel {job}")
    remains = f"find {FOLDERS} /var/local/tmp -name {job} -o -name .{job} -o -name result-{job} 2>&1 || :"
    lab.eventually(lambda: not lab.admin("rc1", remains))


def test_a_job_sees_what_is_mounted_after_it_began(lab, running):
    job = running("")
    lab.admin("rc1", "mount -t tmpfs tmpfs /mnt; echo late >/mnt/file")
    try:
        assert lab.host(RESEARCHER).check_output(f"srun --overlap --jobid={job} cat /mnt/file") == "late"
    finally:
        lab.admin("rc1", "umount /mnt")


def test_other_users_arguments_are_hidden_on_a_node(lab, running):
    running("perl -e 'sleep 600' -- --token=on-the-node &")
    seen = lab.host(STUDENT).run("srun -w rc1 --mem=100M sh -c %s", LOOK).stdout
    assert "ps -eww" in seen
    assert "on-the-node" not in seen
    assert "on-the-node" in lab.admin("rc1", "ps -eww -o args")


def test_other_users_arguments_are_hidden_on_a_login_node(lab):
    lab.host(RESEARCHER).check_output(
        "setsid -f perl -e 'sleep 600' -- --token=at-the-login </dev/null >/dev/null 2>&1"
    )
    try:
        seen = lab.host(STUDENT).run(LOOK).stdout
        assert "ps -eww" in seen
        assert "at-the-login" not in seen
        assert "at-the-login" in lab.admin("login1", "systemctl status --full --no-pager")
        assert "at-the-login" in lab.host(RESEARCHER).check_output("ps -eww -o args")
    finally:
        lab.host(RESEARCHER).check_output("pkill --uid researcher --exact perl")


def test_accounting_records_are_private_and_the_queue_is_not(lab, running):
    job = running("", "--export=ALL,TOKEN=in-the-line")
    ask = f"sacct -anPX -j {job} -o submitline"
    lab.eventually(lambda: "in-the-line" in lab.host(RESEARCHER).check_output(ask))
    assert lab.host(STUDENT).check_output(ask) == ""
    assert "in-the-line" in lab.admin("login1", ask)
    assert lab.host(STUDENT).check_output(f"squeue -h -j {job} -o %u") == "researcher"
    assert "in-the-line" not in lab.host(STUDENT).check_output(f"scontrol -d show job {job}; squeue -j {job} -o %all")


def test_root_unmounts_nothing_for_a_job(lab, running):
    """A mount under the job's folder that its user may not unmount stands for one that a link leads to."""
    job = running("")
    folder = f"/var/local/tmp/{job}/roots"
    lab.admin("rc1", f"mkdir {folder}; mount -t tmpfs tmpfs {folder}; echo kept >{folder}/file")
    try:
        lab.host(RESEARCHER).check_output(f"scancel {job}")
        lab.eventually(lambda: not lab.admin("mgmt", f"squeue -h -j {job}"))
        assert lab.admin("rc1", f"cat {folder}/file") == "kept"
    finally:
        lab.admin("rc1", f"umount {folder} || :; rm -rf /var/local/tmp/{job}")
        lab.admin("mgmt", "scontrol update node=rc1 state=undrain || :")


def test_a_fuse_mount_that_a_job_leaves_does_not_keep_its_folder(lab, running):
    mount = "mkdir $TMPDIR/a $TMPDIR/b; /opt/apptainer/*/bin/fuse-overlayfs -o lowerdir=$TMPDIR/a $TMPDIR/b || exit"
    job = running(mount)
    lab.host(RESEARCHER).check_output(f"scancel {job}")
    lab.eventually(lambda: not lab.admin("mgmt", f"squeue -h -j {job}"))
    assert not lab.host("rc1").file(f"/var/local/tmp/{job}").exists
    assert "DRAIN" not in lab.nodes()["rc1"]
