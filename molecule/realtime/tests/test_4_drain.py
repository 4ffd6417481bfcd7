import json
import re
import urllib.parse


def test_draining_disturbs_no_job_and_lets_none_in(lab, cluster):
    cluster.use(policy="drain")
    jobs = cluster.fill("n1", "n2", "n3", "g1", options="-c2 --time=60")
    job = cluster.urgent("-N2", wait=False)
    lab.eventually(lambda: "nodes are draining for it" in cluster.seen_by_owner(job))
    short = cluster.submit("--time=1")  # which backfill would start
    cluster.finish(jobs[2])
    since = len(cluster.counts(jobs[0]))
    lab.eventually(lambda: len(cluster.counts(jobs[0])) > since + 70)  # longer than backfill's period
    assert cluster.states(job, short) == ["PENDING", "PENDING"]
    cluster.finish(jobs[0])
    cluster.becomes(job, "RUNNING")
    assert (cluster.shown(job, "NodeList"), cluster.states(jobs[1], jobs[3])) == ("n[1,3]", ["RUNNING"] * 2)
    cluster.finish(job)
    cluster.becomes(short, "RUNNING")
    record = cluster.record(job)
    assert not record["victims"]
    assert 30 < record["idle_node_hours"] * 3600 < 2 * record["wait_seconds"]


def test_the_report_and_the_metrics_agree_on_what_it_all_cost(lab):
    totals = json.loads(lab.tigon("realtime", "report", "--json"))["totals"]
    assert all(totals["victims"].values())
    assert re.search(r"beamline .* cancel .* requeued \d+", lab.tigon("realtime", "report"))

    def metric(query):
        address = json.loads(lab.admin("mgmt", "cat /etc/tigon/cluster.json"))["monitors"][0]
        url = f"http://{address}/api/v1/query?query={urllib.parse.quote(query)}"
        fetch = f"import urllib.request as u; print(u.build_opener(u.ProxyHandler({{}})).open({url!r}).read().decode())"
        found = json.loads(lab.host("mgmt").check_output("python3 -c %s", fetch))["data"]["result"]
        return [float(each["value"][1]) for each in found]

    lab.eventually(lambda: metric("sum(tigon_realtime_jobs_total)") == [totals["started"]])
    for kind in ("lost", "paused", "idle"):
        assert metric(f'tigon_realtime_node_hours_total{{kind="{kind}"}}') == [totals[f"{kind}_node_hours"]] != [0]


def test_taking_the_key_away_takes_the_right_away(lab):
    with lab.editing() as values:
        del values["cluster_realtime"]
    lab.playbook("site.yml")
    assert lab.host("beamline@login1").run("sbatch -p realtime --wrap true").failed
    assert "realtime" not in lab.admin("mgmt", "sacctmgr -nP list qos format=name; sacctmgr -nP list assoc; sinfo -a")
    assert lab.host("mgmt").run("systemctl is-active tigon-realtime.timer").failed
    assert set(re.findall(r"changed=(\d+)", lab.playbook("site.yml"))) == {"0"}
