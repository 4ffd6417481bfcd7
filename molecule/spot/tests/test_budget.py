import csv
import io
import itertools
import json
import tarfile

import pytest

from tigon.inventory import backup_files

LEDGER = "/var/lib/tigon-cloud/costs.sqlite"


def test_a_cap_stops_a_launch_and_says_why_while_the_job_may_still_run_on_the_sites_nodes(lab, amazon):
    local = amazon.hold("-p spill --exclusive")
    # Twelve hours of the cheapest node cost $0.27.
    dear = [amazon.holding(f"-A thrifty -t 12:00:00 -p {name} --no-requeue") for name in ("spill", "bought")]
    for job in dear:
        why = "budget: it could pass account thrifty's cap of $0.25 a month"
        lab.eventually(lambda: " PD " in (line := amazon.seen_by_owner(job)) and why in line)  # noqa: B023
    assert amazon.instances() == {}
    cheap = amazon.hold("-A thrifty -t 10 -p bought")
    amazon.release(local)
    assert lab.eventually(lambda: amazon.starts(dear[0])) == ["phys1"]
    # Nor does it get the free core of a node that is paid for, which it would keep running.
    assert (amazon.starts(dear[1]), len(amazon.instances())) == ([], 1)
    amazon.user.check_output(f"scontrol update job={dear[1]} TimeLimit=10")
    lab.eventually(lambda: amazon.starts(dear[1]))
    assert "budget" not in amazon.seen_by_owner(dear[1])
    amazon.release(cheap, *dear)


def test_a_running_node_lets_no_job_past_the_cap(lab, amazon):
    cheap = amazon.hold("-p bought")
    dear = amazon.holding("-A thrifty -t 12:00:00 -p bought")
    lab.eventually(lambda: " PD " in (line := amazon.seen_by_owner(dear)) and "budget" in line)
    amazon.user.check_output(f"scontrol update job={dear} Features=")
    lab.eventually(lambda: "tigon-no-budget" in amazon.user.check_output(f"squeue -h -j {dear} -t PD -o %f"))
    assert amazon.starts(dear) == []
    amazon.release(cheap)


def test_an_interactive_job_past_the_cap_waits_for_the_sites_own_nodes(lab, amazon):
    local = amazon.hold("-p spill --exclusive")
    amazon.user.check_output("nohup srun -A thrifty -t 12:00:00 -p spill hostname >waited 2>&1 </dev/null &")
    lab.eventually(lambda: "could pass account thrifty's cap" in amazon.user.check_output("bash -lc squeue"))
    amazon.release(local)
    lab.eventually(lambda: "phys1" in amazon.user.check_output("cat waited"))
    assert amazon.instances() == {}


def test_an_hourly_cap_puts_all_of_an_accounts_jobs_through_the_one_node_that_it_pays_for(lab, amazon):
    jobs = [amazon.submit("-A slow -p bought", "sleep 3") for _ in range(6)]
    assert [amazon.ended(job) for job in jobs] == ["COMPLETED"] * 6
    spans = sorted((each["began"], each["ended"] or float("inf")) for each in amazon.instances().values())
    assert all(sooner[1] <= later[0] for sooner, later in itertools.pairwise(spans))


@pytest.mark.parametrize("what", ["prices", "ledger"])
def test_nothing_is_bought_without(lab, amazon, what):
    if what == "prices":
        amazon.conditions(no_prices=True)
        amazon.afresh()
    else:
        damage = f"cp -p {LEDGER} /root/costs; yes | head -c 4096 >{LEDGER}"
        lab.admin("mgmt", f"systemctl stop tigon-cloud.timer tigon-cloud; {damage}; systemctl start tigon-cloud.timer")
    try:
        job = amazon.submit("-p bought")
        lab.eventually(lambda: " PD " in (line := amazon.seen_by_owner(job)) and f"{what} cannot be read" in line)
        assert amazon.instances() == {}
    finally:
        amazon.conditions()
        lab.admin("mgmt", f"[ ! -e /root/costs ] || mv /root/costs {LEDGER}")
    assert amazon.ended(job) == "COMPLETED"


def test_the_reconciler_killed_in_a_launch_leaves_no_instance_and_no_second_unbilled(lab, amazon):
    ((before,),) = amazon.ledger("SELECT TOTAL(compute_usd) FROM days")
    amazon.conditions(late_answers=1)
    job = amazon.submit("-p bought -N2")
    lab.eventually(amazon.instances)
    lab.admin("mgmt", "systemctl stop tigon-cloud.timer; systemctl kill --signal=KILL tigon-cloud")
    assert amazon.ledger("SELECT server FROM instances WHERE ended = 0") == [[""], [""]]
    # One of them even comes and goes while nobody looks.
    amazon.user.check_output(f"scancel {job}")
    amazon.call(f"evict/{min(amazon.instances())}", seconds=0)
    lab.admin("mgmt", "systemctl start tigon-cloud.timer")
    lab.eventually(amazon.at_rest)
    assert len(amazon.instances()) == 2

    truth = amazon.call("truth")["instances"]
    billed = {row[0]: row[1:] for row in amazon.ledger("SELECT server, began, ended FROM instances WHERE began")}
    assert billed.keys() == truth.keys()
    for name, (began, ended) in billed.items():
        assert began <= truth[name]["began"] < began + 1
        assert truth[name]["ended"] - 0.5 <= ended < truth[name]["ended"] + 2
    ((seconds, usd),) = amazon.ledger("SELECT SUM(instance_seconds), SUM(compute_usd) FROM days")
    assert seconds == pytest.approx(sum(ended - began for began, ended in billed.values()))
    due = sum(e["price"] * max(e["ended"] - e["began"], 60) / 3600 for e in amazon.instances().values())
    assert due <= usd - before + 1e-9 <= due * 1.1


def test_the_costs_are_shown_and_backed_up(lab, amazon, tmp_path):
    amazon.send_traffic()
    jobs = [amazon.hold(f"-p bought -A {account} --exclusive") for account in ("general", "slow", "thrifty")]
    lab.eventually(lambda: amazon.user.check_output(f"squeue -h -j {jobs[0]} -o %M") >= "0:05")
    amazon.call(f"evict/{amazon.instance_of(amazon.starts(jobs[0])[0])}", seconds=0)
    lab.eventually(lambda: len(amazon.starts(jobs[0])) == 2)
    amazon.release(*jobs)
    lab.eventually(amazon.at_rest)

    made = json.loads(lab.tigon("cloud", "costs", "--json", "--since", "2000-01-01", "--by", "account"))
    assert {row["account"] for row in made["rows"]} - {"root"} == {"general", "slow", "thrifty"}
    assert min(made["total"][key] for key in ("disk_usd", "transfer_usd", "idle_instance_hours", "lost_core_hours")) > 0
    rows = list(
        csv.DictReader(io.StringIO(lab.tigon("cloud", "costs", "--csv", "--since", "2000-01-01", "--by", "day")))
    )
    assert sum(float(row["usd"]) for row in rows) == pytest.approx(made["total"]["usd"])
    assert "times the site's own 0.90" in lab.tigon("cloud", "costs", "--chart", str(tmp_path / "costs.svg"))
    assert "<svg" in (tmp_path / "costs.svg").read_text()
    lab.playbook("playbooks/backup.yml", backup_folder=str(tmp_path / "backups"))
    (backup,) = (tmp_path / "backups").iterdir()
    backup_files.read(backup, backup.name.rpartition("-")[0], tmp_path, [lab.inventory / ".tigon/_lab/key"], None)
    with tarfile.open(tmp_path / "state.tar.gz") as state:
        assert b"thrifty" in state.extractfile("costs.sqlite").read()
