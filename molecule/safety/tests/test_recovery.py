import time

import pytest

RESEARCHER = "researcher@login1"
NODES = ["rc1", "rc2"]


def works(lab):
    ran = lab.host(RESEARCHER).run("timeout 60 srun -w rc1,rc2 --mem=100M --immediate=20 hostname || :")
    return sorted(ran.stdout.split()) == NODES


@pytest.mark.parametrize("signal", ["KILL", "TERM"])
def test_daemons_that_are_killed_come_back_and_the_job_goes_on(lab, signal):
    # slurmd saves which jobs it has only when a step starts, and slurmctld puts saving off for some seconds.
    script = "srun echo ready; until [ -e go-$SLURM_JOB_ID ]; do sleep 1; done; srun true"
    job = lab.submit(RESEARCHER, "-w rc1 --mem=100M --no-requeue -o ready-%j", script)
    lab.eventually(lambda: lab.host(RESEARCHER).run(f"cat ready-{job}").stdout)
    started = lab.admin("mgmt", "date +%s")
    saved = f"find /var/lib/slurm/slurmctld/job_state -newermt @{started}"
    lab.eventually(lambda: lab.admin("mgmt", f"scontrol update job={job} comment=$(date +%N); {saved}"))
    daemons = [
        ("mgmt", "slurmctld"),
        ("mgmt", "slurmdbd"),
        ("mgmt", "mariadb"),
        ("rc1", "slurmd"),
        ("login1", "sackd"),
    ]
    main = "systemctl show --value --property=MainPID {}".format
    killed = {
        (host, unit): lab.admin(host, f"pid=$({main(unit)}); kill -{signal} $pid; echo $pid") for host, unit in daemons
    }
    lab.eventually(
        lambda: all(lab.admin(host, main(unit)) not in ("0", pid) for (host, unit), pid in killed.items()), 120
    )
    lab.eventually(lambda: works(lab))
    lab.host(RESEARCHER).check_output(f"touch go-{job}")
    assert lab.ended(RESEARCHER, job) == "COMPLETED"


def test_after_a_power_cut_nodes_that_start_long_before_the_controller_return(lab):
    others = lab.hosts.keys() - {"mgmt"}
    for host in others:
        setting = "[Manager]\nDefaultTimeoutStartSec=15s"
        lab.admin(host, f"echo '{setting}' | install -D /dev/stdin /etc/systemd/system.conf.d/test.conf")
    lab.cut_power()
    lab.power_on(*others)
    time.sleep(35)  # the fault itself: more than twice as long as systemd waits for a daemon to start
    lab.power_on("mgmt")
    lab.eventually(lambda: works(lab), 600)
