from labs.recap import assert_unchanged


def resize(lab, **options):
    return lab.playbook("playbooks/resize.yml", tigon_drain_seconds=3, **options)


def test_static_nodes_grow_and_a_running_node_learns_of_a_new_user(lab, sky):
    job = sky.hold("-w near001")
    with lab.editing() as values:
        values["cluster_pools"]["steady"]["static"] = 3
        values["cluster_users"]["newcomer"] = {"uid": 2003, "name": "Zoë O'Neil {x}"}
    assert "changed=0" not in lab.playbook("site.yml", "--check")
    assert not sky.servers("steady002")
    lab.playbook("site.yml")
    assert {state for name, state in lab.nodes().items() if name.startswith("steady")} == {"IDLE+CLOUD"}
    sky.user.check_output(f"srun -Q --overlap --jobid={job} id newcomer")
    entry = lab.host("newcomer@login1").check_output("srun -Q -p steady -w steady003 getent passwd newcomer")
    assert entry == lab.admin("login1", "getent passwd newcomer")
    sky.release(job)
    assert sky.starts(job) == 1


def test_static_nodes_shrink_only_as_their_jobs_end(lab, sky):
    with lab.editing() as values:
        values["cluster_pools"]["steady"]["static"] = 3
    resize(lab)
    job = sky.hold("-p steady -w steady003")
    with lab.editing() as values:
        values["cluster_pools"]["steady"]["static"] = 1
    assert "needs a run with no --limit" in " ".join(lab.playbook("site.yml", "--limit=mgmt", status=2).split())
    assert "steady003 is still draining" in resize(lab)
    lab.eventually(lambda: sorted(server["node"] for server in sky.servers("steady")) == ["steady001", "steady003"])
    sky.release(job)
    resize(lab)
    lab.eventually(lambda: [server["node"] for server in sky.servers("steady")] == ["steady001"])
    assert sky.starts(job) == 1


def test_a_new_flavour_reaches_each_node_once_it_is_free_even_while_another_boots(lab, sky):
    job = sky.hold("-p steady")
    sky.faults(slow_boots=1)
    booting = sky.submit("-w near001")
    with lab.editing() as values:
        values["cluster_pools"]["steady"]["flavour"] = "large"
    assert "steady001 is still draining" in resize(lab)
    sky.release(job)
    resize(lab)
    assert sky.user.check_output("srun -Q -p steady -c2 printenv SLURM_CPUS_ON_NODE") == "2"
    assert sky.calls("create")["steady001"] == 1
    assert (sky.starts(job), sky.ended(booting)) == (1, "COMPLETED")


def test_a_static_node_that_cannot_be_had_fails_the_run_with_the_reason(lab, sky):
    sky.faults(quota=1)
    with lab.editing() as values:
        values["cluster_pools"]["steady"]["static"] = 2
    assert "steady002 did not come up: over quota" in resize(lab, status=2)


def test_a_cloud_leaves_the_inventory_without_losing_a_job_or_leaking_a_server(lab, sky):
    job = sky.hold("-p mixed -w near001")
    with lab.editing() as values:
        del values["cluster_clouds"], values["cluster_budget"]
        values["cluster_pools"] = {"phys": values["cluster_pools"]["phys"]}
        values["cluster_partitions"] = {"mixed": {"pools": ["phys"]}}
    assert "keeps the credentials of sky" in resize(lab)
    lab.eventually(lambda: [server["node"] for server in sky.servers("")] == ["near001"])
    sky.release(job)
    resize(lab)
    lab.eventually(lambda: not sky.servers(""))
    lab.playbook("site.yml")
    assert not lab.admin("mgmt", "ls /etc/tigon/cloud/clouds")
    assert "6821" not in lab.admin("mgmt", "nft list ruleset")
    assert (sky.starts(job), list(lab.nodes())) == (1, ["phys1"])
    assert_unchanged(lab.playbook("site.yml"))
