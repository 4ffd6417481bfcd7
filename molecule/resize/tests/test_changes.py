import json
import re
import shlex
import shutil
import signal
import subprocess

import pytest
from labs.lab import PROJECT

RESEARCHER = "researcher@login1"

pytestmark = pytest.mark.usefixtures("stream")


def daemons(lab, *hosts):
    """When each began. A reconfigure is no restart."""
    shown = "systemctl show -P InvocationID slurmd slurmctld slurmdbd sackd"
    return [lab.admin(host, shown) for host in hosts]


def manual(lab, heading):
    """Runs the commands that the manual gives under a heading."""
    text = (PROJECT / "docs/changing.md").read_text().partition(f"## {heading}\n")[2]
    script = re.search(r"```sh\n(.*?)```", text, re.DOTALL)[1]
    environment = lab.environment | {"ANSIBLE_INVENTORY": str(lab.inventory)}
    done = subprocess.run(
        ["sh", "-ec", script], cwd=PROJECT, env=environment, text=True,
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
    )  # fmt: skip
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.mark.quick
def test_a_node_joins_and_no_other_is_touched_or_restarted(lab, site):
    before = daemons(lab, "mgmt", "login1", "phys1", "rc1")
    site.place("rc4", "rc")
    lab.tigon("lab", "up")
    output = manual(lab, "Growing")
    assert "+ nodes rc4" in output
    assert re.findall(r"^(\S+) +: ok=", output, re.MULTILINE) == ["mgmt", "rc4"]
    assert site.user.check_output("srun -w rc4 hostname") == "rc4"
    assert daemons(lab, "mgmt", "login1", "phys1", "rc1") == before
    for host in ("login1", "phys1"):
        lab.eventually(
            lambda host=host: (
                lab.host(host).run("getent hosts rc4 && ssh-keygen -F rc4 -f /etc/ssh/ssh_known_hosts").succeeded
            )
        )


def test_a_busy_node_moves_to_another_pool_and_limits_change_under_jobs(lab, site):
    job = site.hold("-w rc3 -t 120")
    site.place("rc3", "phys")
    with site.editing() as keys:
        keys["cluster_partitions"] |= {"one": {"nodes": "rc2"}, "other": {"pools": ["phys"]}}
        keys["cluster_partitions"]["cloud"] |= {"max_time": "1h"}
    site.resize()
    assert site.partitions() == {
        **dict.fromkeys(("physical", "other"), "phys[1-2],rc3"),
        **dict.fromkeys(("cloud", "spare"), "rc[1-2]"),
        **{"debug": "rc1", "one": "rc2"},
    }
    assert site.user.run("sbatch -p cloud -t 120 --wrap true").failed
    site.release(job)


@pytest.mark.quick
def test_a_busy_node_drains_and_a_later_run_removes_it_and_takes_its_keys(lab, site):
    running, waiting = site.hold("-w rc3"), site.hold("-w rc3 --hold", running=False)
    site.place("rc3", None)
    forecast = json.loads(lab.tigon("plan", "--diff", "--json"))
    touched = {job["id"] for job in forecast["jobs"]} - set(site.user.check_output("cat stream.log").split())
    assert (forecast["nodes"]["removed"], touched) == ("rc3", {running, waiting})
    assert f"job {running} (researcher, running) runs on" in lab.playbook(
        "site.yml", "--check", "--diff", "--tags=slurm"
    )
    assert "DRAIN" not in site.nodes()["rc3"]

    assert "rc3 is still draining" in site.resize()
    assert "DRAIN" in site.nodes()["rc3"]
    assert (site.queued(running), site.queued(waiting)) == ("RUNNING", "PENDING")
    assert lab.host("mgmt").run("getent hosts rc3").succeeded
    site.release(running)
    site.user.check_output(f"scontrol update job={waiting} reqnodelist= && scontrol release {waiting}")

    manual(lab, "Shrinking")
    assert "rc3" not in site.nodes()
    assert not lab.admin("rc3", "find /etc -name slurm.jwks -o -path '/etc/tigon/*' -o -path '*/tigon/keys/*'")
    assert not lab.host("rc3").service("slurmd").is_running
    assert lab.host("mgmt").run("getent hosts rc3").failed
    site.release(waiting)


def test_hardware_changes_once_the_node_is_free_and_a_persons_drain_stays(lab, site):
    job = site.hold("-w rc2")
    lab.admin("mgmt", "scontrol update node=rc3 state=drain reason='bad fan'")
    site.place("rc2", "small")
    site.place("rc3", "small")
    with site.editing() as keys:
        keys["cluster_pools"]["small"] = {"hardware": {"cores_per_socket": 1, "memory": "2GiB"}, "gres": {"token": 2}}
        keys["cluster_partitions"]["cloud"]["pools"] = ["rc", "small"]

    def cpus():
        return lab.admin("mgmt", "sinfo -hN -p cloud -n rc[2-3] -o %c").split()

    assert "rc2 is still draining" in site.resize()
    assert cpus() == ["2", "1"]
    site.release(job)
    site.resize()
    assert cpus() == ["1", "1"]
    assert site.user.check_output("srun -w rc2 --gres=token:2 hostname") == "rc2"
    assert lab.admin("mgmt", "sinfo -h -p cloud -n rc3 -o '%T %E'") == "drained bad fan"


def test_a_partition_with_jobs_is_not_removed_until_the_inventory_says_where_they_go(lab, site):
    running, waiting = site.hold("-p debug"), site.hold("-p debug --hold", running=False)
    with site.editing() as keys:
        del keys["cluster_partitions"]["debug"]
    refusal = re.search(r"debug cannot be removed: it holds the jobs ([\d, ]+)", site.resize(status=2))
    assert set(refusal[1].split(", ")) == {running, waiting}
    assert lab.admin("mgmt", "sinfo -h -p debug -o %a") == "up"

    with site.editing() as keys:
        keys["cluster_partitions"]["short"] = {"nodes": "rc1", "replaces": ["debug"]}
    site.resize()
    assert (site.queued(running, "%T %P"), site.queued(waiting, "%T %P")) == ("RUNNING debug", "PENDING short")
    assert site.user.check_output("srun -p debug printenv SLURM_JOB_PARTITION") == "short"
    site.user.check_output(f"scontrol release {waiting}")
    site.release(running, waiting)


def test_a_partition_stays_for_a_job_that_named_it_and_runs_in_another(lab, site):
    job = site.hold("-p cloud,spare -w rc2")
    with site.editing() as keys:
        del keys["cluster_partitions"]["spare"]
    assert f"spare is closed, and stays for the jobs {job}" in " ".join(site.resize().split())
    assert set(site.partitions()) == {"physical", "cloud", "debug", "spare"}
    site.release(job)
    site.resize()
    assert "spare" not in site.partitions()


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"slurm": {"NoSuchSetting": 1}}, ["in a trial", "unrecognized key: NoSuchSetting"]),
        ({"limits_from": "missing"}, ['no QOS "missing"']),
        ({"slurm": {"TRESBillingWeights": "nonsense=1"}}, ["nonsense", "last good configuration is back in use"]),
    ],
)
def test_a_rejected_configuration_does_no_harm(lab, site, setting, words):
    before = lab.host("mgmt").file("/etc/slurm/slurm.conf").content_string
    partitions = lab.keys()["cluster_partitions"]
    output = " ".join(
        site.resize(status=2, cluster_partitions=partitions | {"bad": {"pools": ["rc"], **setting}}).split()
    )
    assert all(each in output for each in words), output
    assert lab.host("mgmt").file("/etc/slurm/slurm.conf").content_string == before
    assert site.user.check_output("srun -w rc1 hostname") == "rc1"


def test_the_clusters_id_is_put_back_if_a_failed_reconfigure_replaced_it(lab, site):
    """Slurm does so only when it also loses the database for a moment, so the test does it for Slurm."""
    identity, hook = "/var/lib/slurm/slurmctld/clustername", "/run/systemd/system/slurmctld.service.d"
    before = lab.admin("mgmt", f"cat {identity}")
    unit = f"[Service]\nExecStopPost=sed -i s/[0-9]*$/4095/ {identity}\n"
    lab.admin("mgmt", f"mkdir -p {hook}; printf %s {shlex.quote(unit)} > {hook}/test.conf; systemctl daemon-reload")
    bad = lab.keys()["cluster_partitions"] | {"bad": {"pools": ["rc"], "slurm": {"TRESBillingWeights": "nonsense=1"}}}
    try:
        assert "last good configuration is back in use" in site.resize(status=2, cluster_partitions=bad)
    finally:
        lab.admin("mgmt", f"rm -r {hook}; systemctl daemon-reload")
    assert lab.admin("mgmt", f"cat {identity}") == before


def test_a_limited_run_adds_its_node_and_takes_nothing_away(lab, site):
    shutil.move(lab.inventory / ".tigon/_lab/lab/hosts.json", lab.inventory / ".tigon/_lab/hosts.before")
    site.place("rc4", "rc")
    lab.tigon("lab", "up")
    site.place("rc3", None)
    with site.editing() as keys:
        del keys["cluster_partitions"]["spare"]
    assert "rc3, spare: left as before, since the run is limited" in " ".join(
        lab.playbook("site.yml", "--limit=rc4").split()
    )
    assert site.partitions()["cloud"] == "rc[1-4]"
    assert not any("DRAIN" in state for state in site.nodes().values())
    assert site.user.check_output("srun -w rc4 getent hosts phys1 rc3 mgmt").count("\n") == 2


def test_a_second_run_is_refused_by_name_and_a_killed_one_is_finished_by_the_next(lab, site):
    site.place("rc4", "rc")
    lab.tigon("lab", "up")
    with lab.start("playbooks/resize.yml") as first:
        assert any("The node daemon is installed" in line for line in first.stdout)
        first.send_signal(signal.SIGSTOP)
        try:
            assert re.search(r"\w+@\S+ has been changing this cluster since", site.resize(status=2))
        finally:
            first.kill()
    assert "UNKNOWN" in site.nodes()["rc4"]
    site.resize()
    assert site.user.check_output("srun -w rc4 hostname") == "rc4"


def test_a_host_that_is_down_stays_in_the_cluster_and_catches_up(lab, site):
    lab.admin("mgmt", "scontrol update node=rc3 state=drain reason=away")
    lab.eventually(lambda: "IDLE" in site.nodes()["rc3"] and "COMPLETING" not in site.nodes()["rc3"])
    site.power_off("rc3")
    with site.editing() as keys:
        keys["cluster_slurm"]["MaxArraySize"] = 4321
        keys["cluster_users"]["late"] = {"uid": 2004, "accounts": ["physics"]}
    lab.playbook("site.yml", status=4)
    assert site.partitions()["cloud"] == "rc[1-3]"

    lab.tigon("lab", "up")
    lab.eventually(lambda: "4321" in lab.host("rc3").run("cat /run/slurm/conf/slurm.conf").stdout)
    lab.playbook("site.yml")
    lab.admin("mgmt", "scontrol update node=rc3 state=resume")
    assert lab.host("late@login1").check_output("srun -w rc3 id -un") == "late"
