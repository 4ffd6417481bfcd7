import re

import pytest

pytestmark = pytest.mark.after("template")

# The count lives in memory. It goes to the output, to a file that stays open in /home, and to the VM's own disk.
COUNTER = """
exec 3>counts-$SLURM_JOB_ID
until [ -e go-$SLURM_JOB_ID ]; do n=$((n + 1)); echo count $n; echo $n >&3; echo $n >>/var/tmp/n; sleep 1; done
cmp /var/tmp/n counts-$SLURM_JOB_ID && echo "clock $(date +%s)"
"""


def counts(vms, job):
    return [int(number) for number in re.findall(r"^count (\d+)$", vms.output(job), re.MULTILINE)]


def unbroken(numbers):
    return numbers == list(range(1, len(numbers) + 1))


def go_on_elsewhere(lab, vms, job, former, minutes):
    lab.eventually(lambda: vms.queued(job) == "PENDING", 600)
    assert vms.listed()[job]["state"] == "hibernated"
    lab.eventually(lambda: "qemu" not in vms.remains(former))
    before = counts(vms, job)
    lab.admin("mgmt", f"scontrol update job={job} ExcNodeList={former} StartTime=now TimeLimit={minutes}")
    other = {"hv1": "hv2", "hv2": "hv1"}[former]
    vms.shows(job, f"the VM goes on, on {other}")
    lab.eventually(lambda: len(counts(vms, job)) > len(before) + 2)
    return other


def test_a_counter_goes_on_after_its_time_limit_and_after_preemption_on_other_nodes(lab, vms):
    job = vms.submit(COUNTER, "--vm-hibernate --time=30", node=None)
    vms.shows(job, "count 3")
    first = vms.listed()[job]
    vms.user.check_output(f"scancel --signal=USR1 {job}")  # for the job's steps, and no reason to hibernate
    lab.eventually(lambda: vms.user.check_output(f"squeue -hs -j {job} -o %j").count("vm-notice"))
    urgent = vms.submit("true", f"--qos=urgent --exclusive -w {first['node']}", image=None, node=None)
    vms.shows(job, "since it is preempted")
    node = go_on_elsewhere(lab, vms, job, first["node"], minutes=1)
    assert vms.end(urgent) == "COMPLETED|0:0"
    assert vms.user.check_output(f"tigon vm ssh {job} hostname") == first["name"]

    vms.shows(job, "since its time is nearly up")
    go_on_elsewhere(lab, vms, job, node, minutes=30)
    vms.release(job)
    assert unbroken(counts(vms, job))
    assert vms.user.check_output(f"sacct -nPXD -j {job} -o state").split() == ["PREEMPTED", "REQUEUED", "COMPLETED"]
    clock = int(re.search(r"clock (\d+)", vms.output(job))[1])
    assert abs(clock - int(vms.user.check_output(f"stat -c %Y {job}.out"))) < 30
    assert vms.user.check_output("ls -A .tigon/hibernated") == ""
    assert vms.clean("hv1")
    assert vms.clean("hv2")


@pytest.mark.after("template", "own_images")
def test_a_black_box_that_is_requeued_outlives_its_job_and_its_image_until_it_is_cancelled(lab, vms):
    lab.spoil()
    job = vms.submit(COUNTER, "--vm-hibernate", image="mine", node=None)
    vms.shows(job, "count 3")
    node = vms.listed()[job]["node"]
    assert f"in use by job {job}" in vms.user.run("tigon vm remove mine").stderr
    vms.user.check_output(f"scontrol requeuehold {job}")
    lab.eventually(lambda: vms.queued(job) == "PENDING")
    vms.user.check_output(f"tigon vm remove mine; scancel {job}")
    lab.eventually(lambda: vms.listed()[job]["state"] == "left")
    before = counts(vms, job)
    job = vms.user.check_output(f"tigon vm resume {job} -o %j.out --exclude={node}").split()[-1]
    vms.shows(job, f"count {len(before) + 3}")
    assert unbroken(counts(vms, job))
    vms.user.check_output(f"scancel {job}")
    assert vms.end(job).startswith("CANCELLED")
    assert (vms.user.check_output("ls -A .tigon/hibernated"), vms.listed()) == ("", {})
