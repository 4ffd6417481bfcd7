import base64
import json
import os
import subprocess

import pytest
from labs.lab import PROJECT
from labs.recap import assert_unchanged

from tigon.base.share import cache

DAEMONS = "slurmctld slurmdbd mariadb slurmd sackd chrony ssh"


def started(lab):
    """A reconfigure keeps a daemon's process, so the controller is asked too."""
    shown = f"systemctl show -p Id,MainPID,ExecMainStartTimestampMonotonic {DAEMONS}"
    slurm = "scontrol show config | grep BOOT_TIME; scontrol show nodes | grep -o 'SlurmdStartTime=.*'"
    return [lab.admin(name, shown) for name in lab.hosts], lab.admin("mgmt", slurm)


@pytest.fixture
def secrets_file(lab):
    return lab.inventory / ".tigon/_lab/lab/secrets.json"


def test_a_second_run_changes_and_restarts_nothing(lab):
    before = started(lab)
    assert_unchanged(lab.playbook("site.yml", "--check", "--diff"))
    assert_unchanged(lab.playbook("site.yml"))
    assert started(lab) == before


def test_check_mode_shows_a_change_and_does_not_make_it(lab):
    before = started(lab)
    output = lab.playbook("site.yml", "--check", "--diff", "--limit=mgmt", cluster_slurm={"MaxArraySize": 4321})
    assert "+MaxArraySize=4321" in output
    assert "reload slurmctld" in output
    assert "4321" not in lab.host("mgmt").file("/etc/slurm/slurm.conf").content_string
    assert started(lab) == before


@pytest.mark.quick
def test_drift_is_repaired_and_no_secret_is_shown_on_the_way(lab, secrets_file):
    lab.admin("phys2", "systemctl stop slurmd; rm /etc/slurm/slurm.jwks; sed -i /mgmt/d /etc/hosts")
    lab.admin("mgmt", "echo >> /etc/tigon/secrets/admin_key")
    output = lab.playbook("site.yml", "--diff", "-vvvv", "--limit=phys2,mgmt")
    assert lab.host("student@login1").check_output("srun -w phys2 getent hosts mgmt").startswith("10.213.0.2 ")
    logs = output + "".join(
        lab.admin(name, "journalctl; ps -eo args; grep -r . /var/lib/tigon") for name in ("phys2", "mgmt")
    )
    secrets = json.loads(secrets_file.read_text())["secrets"]
    jwks, admin_key = lab.admin("phys2", "cat /etc/slurm/slurm.jwks"), secrets["admin_key"]
    encoded = [base64.b64encode(text.encode()).decode()[:200] for text in (jwks[:120], admin_key)]
    for secret in (secrets["slurm_key"], json.loads(jwks)["keys"][0]["k"], admin_key.splitlines()[3], *encoded):
        assert secret not in logs


@pytest.mark.quick
def test_secrets_are_closed_to_others_and_to_git(lab, secrets_file):
    assert (secrets_file.stat().st_mode & 0o777, secrets_file.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert "*" in (lab.inventory / ".tigon/.gitignore").read_text().split()
    assert "Permission denied" in lab.host("student@login1").run("cat /etc/slurm/slurm.jwks").stderr
    assert not lab.host("login1").file("/etc/tigon/secrets/admin_key").exists


def test_lost_secrets_stop_the_run_before_the_key_is_replaced(lab, secrets_file):
    kept = secrets_file.rename(secrets_file.with_suffix(".kept"))
    try:
        output = lab.playbook("site.yml", "--limit=mgmt", status=2)
        assert not secrets_file.exists()
    finally:
        kept.replace(secrets_file)
    assert "Restore that file" in output
    assert_unchanged(output)


@pytest.mark.quick
def test_a_bad_inventory_touches_no_host(lab):
    output = lab.playbook("site.yml", status=2, cluster_partitions={"a": {"pools": ["gpus"], "maxtime": "1h"}})
    assert 'cluster_partitions.a.pools: no pool "gpus". Did you mean "gpu"?' in output
    assert 'cluster_partitions.a.maxtime: unknown key. Did you mean "max_time"?' in output
    assert "Reach the controller" not in output


def test_a_daemon_that_does_not_start_fails_the_run_there_with_its_own_words(lab):
    state = "/var/lib/slurm/slurmctld"
    lab.admin("mgmt", f"systemctl stop slurmctld; mv {state}/clustername /root; echo other > {state}/clustername")
    try:
        output = lab.playbook("site.yml", "--tags=slurm", status=2)
    finally:
        lab.admin("mgmt", f"mv /root/clustername {state}")
        lab.playbook("site.yml", "--tags=slurm", "--limit=mgmt")
    assert "slurmctld did not start" in output
    assert "CLUSTER NAME MISMATCH" in output
    assert "Set up the compute nodes" not in output
    assert lab.host("student@login1").check_output("srun -w rc1 hostname") == "rc1"


def test_a_run_with_no_route_to_the_internet_installs_from_the_cache(lab):
    lab.admin("rc2", "dpkg --purge tree; rm -r /opt/apptainer")
    for stamp in cache().glob("apt/*/updated"):
        os.utime(stamp, (0, 0))
    offline = ["unshare", "--net", *(["--map-current-user"] if os.getuid() else [])]
    assert subprocess.run([*offline, "ip", "route"], capture_output=True, check=True).stdout == b""
    lab.playbook("site.yml", "--tags=software", "--limit=rc2", before=offline)
    assert lab.host("rc2").package("tree").is_installed
    assert "1.4.5" in lab.host("rc2").check_output("bash -lc 'module load Singularity; singularity --version'")


def test_a_removed_user_is_shut_out_and_keeps_their_history(lab):
    job = lab.submit("visitor@login1", "", "true")
    lab.ended("visitor@login1", job)
    users = {"researcher": {"uid": 2001, "accounts": ["teaching"]}, "student": {"uid": 2002, "accounts": ["teaching"]}}
    users |= {"former": {"uid": 2004}, "leaver": {"uid": 2005}}
    try:
        lab.playbook("site.yml", "--limit=mgmt,login1", cluster_users=users)
        assert lab.host("login1").run("runuser -u visitor -- sbatch --wrap true").failed
        with pytest.raises(subprocess.CalledProcessError):
            lab.tigon("lab", "ssh", "visitor@login1", "true")
        assert lab.job("login1", job, "user,state") == "visitor|COMPLETED"
        assert lab.host("researcher@login1").check_output("srun printenv SLURM_JOB_ACCOUNT") == "teaching"
        assert lab.host("researcher@login1").run("sbatch -p debug -A physics --wrap true").failed
    finally:
        lab.playbook("site.yml", "--limit=mgmt,login1")
    assert lab.host("visitor@login1").check_output("srun printenv SLURM_JOB_ACCOUNT") == "optics"
    assert lab.host("researcher@login1").check_output("srun printenv SLURM_JOB_ACCOUNT") == "physics"


def test_a_uid_that_is_taken_is_refused_by_name(lab):
    lab.admin("gpu1", "useradd --uid 2999 local")
    try:
        users = {"late": {"uid": 2999}}
        output = lab.playbook("site.yml", "--limit=gpu1", status=2, cluster_users=users, tigon_allow_removals=True)
    finally:
        lab.admin("gpu1", "userdel local")
    assert "late is to have the uid 2999, which is local's here" in output
    assert lab.host("student@login1").check_output("srun --gpus=1 hostname") == "gpu1"


@pytest.mark.quick
def test_the_plan_gives_each_role_what_its_argument_specs_ask_for(lab):
    # Their values exist only with a cloud, or for a guest's image.
    apart = ("cloud", "market_cloud", "market_node", "rejoin", "user_data_privacy", "vm_services")
    roles = [role.name for role in (PROJECT / "roles").iterdir() if role.name not in apart]
    output = lab.playbook(lab.scenario / "specs.yml", "--tags=always", specs_roles=roles)
    assert output.count("Validating arguments") == len(roles)
    assert_unchanged(output)
