from labs.recap import assert_unchanged


def test_draining_disturbs_no_job_and_lets_none_in(lab, cluster):
    cluster.use(policy="drain")
    jobs = cluster.fill("n1", "n2", "n3", "g1", options="-c2 --time=60")
    job = cluster.urgent("-N2", wait=False)
    lab.eventually(lambda: "nodes are draining for it" in cluster.seen_by_owner(job))
    short = cluster.submit("--time=1")  # which backfill would start
    cluster.finish(jobs[2])
    since = len(cluster.counts(jobs[0]))
    lab.eventually(lambda: len(cluster.counts(jobs[0])) > since + 20)  # several of backfill's periods
    assert cluster.states(job, short) == ["PENDING", "PENDING"]
    cluster.finish(jobs[0])
    cluster.becomes(job, "RUNNING")
    assert (cluster.shown(job, "NodeList"), cluster.states(jobs[1], jobs[3])) == ("n[1,3]", ["RUNNING"] * 2)
    cluster.finish(job)
    cluster.becomes(short, "RUNNING")
    record = cluster.record(job)
    assert not record["victims"]
    assert 8 < record["idle_node_hours"] * 3600 < 2 * record["wait_seconds"]
    assert cluster.has_metered("idle")


def test_taking_the_key_away_takes_the_right_away(lab):
    with lab.editing() as values:
        del values["cluster_realtime"]
    lab.playbook("site.yml")
    assert lab.host("beamline@login1").run("sbatch -p realtime --wrap true").failed
    assert "realtime" not in lab.admin("mgmt", "sacctmgr -nP list qos format=name; sacctmgr -nP list assoc; sinfo -a")
    assert lab.host("mgmt").run("systemctl is-active tigon-realtime.timer").failed
    assert_unchanged(lab.playbook("site.yml"))
