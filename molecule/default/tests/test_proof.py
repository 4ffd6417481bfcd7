import re

import pytest

PROOF = "tigon-proof@login1"


def sent(lab, interface):
    """Not what it receives, which may include an image for a VM."""
    return int(lab.host("phys2").file(f"/sys/class/net/{interface}/statistics/tx_bytes").content_string)


@pytest.mark.quick
def test_each_proof_job_finishes_and_is_reported_and_mpi_uses_the_interconnect(lab):
    before = {name: sent(lab, name) for name in ("eth0", "eth1")}
    output = lab.playbook("playbooks/verify.yml")
    traffic = {name: sent(lab, name) - count for name, count in before.items()}
    rows = [re.split(r"  +", line.strip()) for line in output.splitlines() if re.match(r" +(ok|FAILED)  ", line)]

    assert [(row[1], row[2]) for row in rows] == [
        *(("Batch job", partition) for partition in ("physical", "cloud", "gpu", "debug")),
        ("MPI ping-pong", "physical"),
        ("Singularity", "cloud"),
        ("VM", "physical"),
        ("GPU", "gpu"),
    ]
    for _, _, partition, job, *_ in rows:
        assert lab.job(PROOF, job, "user,partition,state") == f"tigon-proof|{partition}|COMPLETED"

    results = {row[1]: row for row in rows}
    assert results["MPI ping-pong"][4] == "phys[1-2]"
    assert re.fullmatch(r"latency [\d.]+ us, bandwidth \d+ MB/s", results["MPI ping-pong"][-1])
    assert results["Singularity"][-1] == "Hello from inside my container!"

    assert lab.address("phys2", network=1).startswith("10.214.")
    assert traffic["eth1"] > 6 * 4 * 2**20  # the fewest large messages that the ping-pong sends
    assert traffic["eth0"] < 4 * 2**20


def test_a_proof_job_that_cannot_run_fails_the_playbook_and_is_cancelled(lab):
    lab.admin("mgmt", "scontrol update node=gpu1 state=drain reason=test")
    try:
        output = lab.playbook("playbooks/verify.yml", "--limit=login1", status=2, proof_seconds=5)
    finally:
        lab.admin("mgmt", "scontrol update node=gpu1 state=resume")
    assert re.search(r"FAILED +GPU +gpu .*cancelled after 5 s", output)
    lab.eventually(lambda: not lab.admin("mgmt", "squeue -h -u tigon-proof"))
