import json
import re
import subprocess
import time

import pytest


def markets(amazon):
    return sorted((each["market"], each["spot"]) for each in amazon.instances().values())


def test_work_fills_the_sites_nodes_then_the_community_cloud_then_the_best_market(lab, amazon):
    # The fast type is dearer here, but not for each unit of work. The cheapest has no benchmark.
    amazon.conditions(prices={"c5.large eu-west-1a": 0.04, "c5.large eu-west-1b": 0.025, "r5.large eu-west-1a": 0.001})
    amazon.afresh()
    ranking = json.loads(lab.tigon("cloud", "explain", "--json"))["pools"]["bought"]["markets"]
    assert [(row["type"], row["zone"]) for row in ranking if row["next"]] == [("c5.large", "eu-west-1b")]
    assert {row["reason"] for row in ranking if row["type"] == "r5.large"} == {"it has no benchmark"}
    assert "the next node goes here" in lab.tigon("cloud", "explain")
    jobs = [amazon.hold("--exclusive") for _ in range(3)]
    assert [amazon.starts(job) for job in jobs] == [["phys1"], ["lent001"], ["bought001"]]
    ((market, spot, bid),) = ((each["market"], each["spot"], each["bid"]) for each in amazon.instances().values())
    assert (market, spot, bid) == ("c5.large eu-west-1b", True, None)
    amazon.release(*jobs)


def test_a_jobs_nodes_are_bought_in_one_request_and_each_becomes_its_own_node(amazon):
    before = len(amazon.call("truth")["calls"])
    job = amazon.submit("-p bought -N3", "srun hostname")
    assert amazon.ended(job) == "COMPLETED"
    assert sorted(amazon.user.check_output(f"cat {job}.out").split()) == ["bought001", "bought002", "bought003"]
    assert [call["count"] for call in amazon.call("truth")["calls"][before:] if call["call"] == "RunInstances"] == [3]


def test_a_full_market_gives_way_to_the_next_and_the_last_to_on_demand_with_no_requeue(lab, amazon):
    full = {f"{kind}.large eu-west-1{zone}": 0 for kind in ("c5", "m5") for zone in "ab"}
    amazon.conditions(room=full | {"m5.large eu-west-1b": 1})
    said = amazon.user.check_output("timeout 280 srun -p bought -N2 sh -c 'echo ${SLURM_RESTART_COUNT:-0}'")
    assert said.split() == ["0", "0"]
    assert markets(amazon) == [("c5.large eu-west-1a", False), ("m5.large eu-west-1b", True)]


def test_a_data_set_is_staged_once_for_each_node_and_results_leave_before_the_node_does(lab, amazon):
    def results():
        return {row["Key"] for row in amazon.s3.list_objects_v2(Bucket="survey", Prefix="results/").get("Contents", ())}

    before, earlier = len(amazon.call("truth")["calls"]), results()
    metadata = json.loads(lab.admin("mgmt", "cat /etc/tigon/cloud/clouds/amazon.json"))["credentials"]["endpoint"]
    ask = f'import urllib.request as u; u.urlopen("{metadata}/lab/up")'
    script = f"""cd /var/local/data; find . -type f | sort; touch README 2>/dev/null || echo read-only
        python3 -c '{ask}' 2>&1 | grep -o refused | tail -1
        mkdir -p $TMPDIR/results/plots; tr a-z A-Z <README >$TMPDIR/results/plots/all.txt
        ln -s /etc/slurm/slurm.jwks $TMPDIR/results/key; ln -s /etc $TMPDIR/results/etc; mkfifo $TMPDIR/results/pipe"""
    jobs = [amazon.submit("-p bought -w bought001 --exclusive", script) for _ in range(2)]
    assert [amazon.ended(job) for job in jobs] == ["COMPLETED"] * 2
    assert amazon.user.check_output(f"cat {jobs[1]}.out").split() == [
        "./README",
        "./tiles/1.dat",
        "read-only",
        "refused",
    ]
    lab.eventually(amazon.at_rest)
    keys = sorted(results() - earlier)
    assert keys == sorted(f"results/researcher/{job}/plots/all.txt" for job in jobs)
    assert amazon.s3.get_object(Bucket="survey", Key=keys[0])["Body"].read() == b"STARS\n"
    calls = [call["call"] for call in amazon.call("truth")["calls"][before:]]
    assert calls.count("s3 GET /survey/sky/README") == len(amazon.instances()) == 1


def test_traffic_that_leaves_the_clouds_subnets_is_billed_and_between_zones_at_both_ends(lab, amazon):
    sent, crossed = amazon.send_traffic()
    assert (sent / 2**20, crossed / 2**20) == (pytest.approx(1.1, abs=0.1), pytest.approx(2.2, abs=0.2))


def test_a_node_that_cannot_carry_out_its_kit_says_why_and_leaves_its_console(lab, amazon):
    kit = "/etc/tigon/cloud/kits/bought.json"
    lab.admin("mgmt", f"""cp -p {kit} /root/kit; sed -i 's/"packages": \\[/&"no-such-package", /; s/, \\]/]/g' {kit}""")
    try:
        with pytest.raises(subprocess.CalledProcessError) as failure:
            lab.tigon("cloud", "check", "amazon", "--launch")
    finally:
        lab.admin("mgmt", f"cp -p /root/kit {kit}")
    assert "it could not join: its image lacks no-such-package" in failure.value.stdout
    assert "tigon: could not join" in lab.tigon("cloud", "console", "bought004")
    assert re.search(r"cost +ok +\$0\.0004 for 60 s of c5\.large", lab.tigon("cloud", "check", "amazon", "--launch"))


@pytest.mark.parametrize("notice", [pytest.param(120, marks=pytest.mark.quick), 0])
def test_an_evicted_job_finishes_in_another_market_and_its_lost_work_is_recorded(lab, amazon, notice):
    def lost():
        return amazon.ledger("SELECT TOTAL(lost_core_seconds), TOTAL(evictions) FROM days")[0]

    before, job = lost(), amazon.hold("-p bought -c2")
    lab.eventually(lambda: amazon.user.check_output(f"squeue -h -j {job} -o %M") >= "0:05")
    first = amazon.instance_of(amazon.starts(job)[0])
    amazon.call(f"evict/{first}", seconds=notice)
    lab.eventually(lambda: len(amazon.starts(job)) == 2)
    assert "evicted" in amazon.seen_by_owner(job)
    assert ("term" in amazon.user.check_output(f"cat began-{job}")) == bool(notice)
    amazon.release(job)
    assert markets(amazon) == [("c5.large eu-west-1a", True), ("c5.large eu-west-1b", True)]
    # With notice, it is Tigon that deletes it, and sooner than the cloud would.
    lab.eventually(lambda: amazon.instances()[first]["ended"])
    assert amazon.instances()[first]["why"] == ("" if notice else "Server.SpotInstanceTermination")
    seconds, evictions = (now - then for now, then in zip(lost(), before, strict=True))
    assert evictions == 1
    assert 2 * 5 <= seconds <= 2 * (amazon.instances()[first]["ended"] - amazon.instances()[first]["began"] + 15)


def test_a_node_that_loses_the_controller_runs_its_job_on_and_an_idle_one_shuts_itself_down(lab, amazon):
    job, short = amazon.hold("-p bought --exclusive"), amazon.hold("-p bought --exclusive")
    busy, idle = (amazon.instance_of(amazon.starts(each)[0]) for each in (job, short))
    amazon.release(short)
    lab.admin("mgmt", "systemctl stop tigon-cloud.timer tigon-cloud slurmctld")
    try:
        lab.eventually(lambda: amazon.instances()[idle]["ended"])
        # Each heard from the controller within the same 15 s, and may have been waiting for it for 20.
        lab.eventually(lambda: time.time() > amazon.instances()[idle]["ended"] + 35)
        assert set(amazon.instances(alive=True)) == {busy}
    finally:
        lab.admin("mgmt", "systemctl start slurmctld tigon-cloud.timer")
    assert amazon.instances()[idle]["why"] == "Client.InstanceInitiatedShutdown"
    amazon.release(job)
    assert len(amazon.starts(job)) == 1
