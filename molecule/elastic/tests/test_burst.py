import json
import re

import pytest
from labs import survey

REDEEM = """import sys
source = sys.stdin.read().replace('if __name__ == "__main__":', "if False:")
exec(source)
with connect(TICKET) as channel:
    asked = {"token": TICKET["token"], "host_key": "AAAA"}
    channel.sendall(json.dumps(asked).encode() + b"\\n")
    print(channel.recv(60))
"""


@pytest.mark.quick
def test_a_burst_goes_from_no_servers_to_one_for_each_job_and_back(lab, sky):
    started = "systemctl show -P ExecMainStartTimestampMonotonic,MainPID slurmctld; stat -c %Y /etc/slurm/slurm.conf"
    before = lab.admin("mgmt", started)
    assert sky.at_rest()
    sky.user.check_output("rm -f up-* all-up")
    jobs = [
        sky.submit("--exclusive", "touch up-$(hostname); until [ -e all-up ]; do sleep 0.5; done") for _ in range(6)
    ]
    lab.eventually(lambda: len(sky.user.run("ls up-*").stdout.split()) == 6)
    assert sorted(server["node"] for server in sky.servers()) == [
        "far001",
        "far002",
        *(f"near00{n}" for n in range(1, 5)),
    ]
    sky.user.check_output("touch all-up")
    assert [sky.ended(job) for job in jobs] == ["COMPLETED"] * 6
    lab.eventually(sky.at_rest)
    assert set(sky.calls("create").values()) == set(sky.calls("delete").values()) == {1}
    assert lab.admin("mgmt", started) == before
    assert {name: lab.nodes()[name] for name in ("phys1", "steady001")} == {"phys1": "IDLE", "steady001": "IDLE+CLOUD"}


def test_a_jobs_nodes_find_each_other_by_name_and_its_owner_can_log_in(lab, sky):
    script = "srun hostname; ssh near001 ssh near002 hostname; until [ -e go-$SLURM_JOB_ID ]; do sleep 0.5; done"
    job = sky.submit("-p mixed -N3 -w phys1,near[001-002]", script)
    lab.eventually(lambda: "near002" in sky.user.run(f"cat {job}.out").stdout)
    lab.eventually(lambda: sky.user.run("ssh -oBatchMode=yes near002 hostname || true").stdout == "near002\n")
    sky.release(job)
    assert sorted(sky.user.check_output(f"cat {job}.out").split()) == ["near001", "near002", "near002", "phys1"]


def test_an_interactive_job_waits_for_its_node(sky):
    assert sky.user.check_output("srun -Q -p near -w near003 hostname") == "near003"


def test_user_data_holds_no_lasting_secret_and_its_token_works_only_once(lab, sky):
    job = sky.hold("-w near001")
    user_data = sky.cloud.call("GET", f"/servers/{sky.server('near001')['id']}/user-data")
    key = json.loads(lab.admin("mgmt", "cat /etc/slurm/slurm.jwks"))["keys"][0]["k"]
    assert key not in user_data
    assert "PRIVATE KEY" not in user_data
    assert "unknown, used or expired" in sky.user.check_output("printf %s %s | python3 -c %s", "%s", user_data, REDEEM)
    token = re.search(r"'token': '([\w-]+)'", user_data)[1]
    assert (
        not lab.host("mgmt")
        .run("{ journalctl; cat /var/lib/tigon-cloud/ledger.sqlite; } | grep -aF -- %s", token)
        .stdout
    )
    sky.release(job)


def test_the_operator_sees_each_pools_nodes(lab, sky):
    job = sky.hold("-w near002")
    lab.eventually(lambda: sky.status()["pools"]["near"]["nodes"].get("busy") == "near002")
    report = json.loads(lab.tigon("cloud", "status", "--json"))
    assert (report["stale"], report["clouds"]["sky"]["servers"]) == (False, 2)
    assert re.search(
        r"Pool near .*: open\n +off +3 +near\[001,003-004\]\n +busy +1 +near002", lab.tigon("cloud", "status")
    )
    assert "(null)" not in sky.seen_by_owner(job)
    sky.release(job)


def test_the_proof_jobs_pass_and_report_steal_time(lab, sky):
    lab.spoil()  # it buys nodes, which the accounts then have spent on
    survey.stocked(lab)
    output = lab.playbook("playbooks/verify.yml", proof_seconds=300)
    assert re.search(r"ok +CPU steal time .* near004 .* \d+\.\d% of CPU time stolen", output)
