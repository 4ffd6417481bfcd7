import subprocess

import pytest

STATE = "/var/lib/slurm/slurmctld"
WAIT = "until [ -e ~/go-$SLURM_JOB_ID ]; do sleep 0.5; done"


def queued(amazon, job, field="%T"):
    return amazon.user.run(f"squeue -h -j {job} -o {field}").stdout.strip()


def results(amazon, job):
    prefix = f"results/researcher/{job}/"
    keys = (row["Key"] for row in amazon.s3.list_objects_v2(Bucket="survey", Prefix=prefix).get("Contents", ()))
    return {key.removeprefix(prefix): amazon.s3.get_object(Bucket="survey", Key=key)["Body"].read() for key in keys}


def submit_once(amazon):
    script = f"echo began $(hostname) >>began-$SLURM_JOB_ID; {WAIT}; srun echo step"
    return amazon.submit("-p all -w lent001 --no-requeue", script)


def goes_on(lab, amazon, job, address):
    lab.eventually(lambda: queued(amazon, job) == "RUNNING", 90)
    assert f"NodeAddr={address} " in lab.admin("mgmt", "scontrol show node lent001")
    amazon.release(job)
    assert (amazon.starts(job), amazon.user.check_output(f"cat {job}.out")) == (["lent001"], "step")
    assert not any("DRAIN" in state for state in lab.nodes().values())


def test_a_new_nodes_job_goes_on_when_slurmctld_is_killed(lab, amazon):
    job = submit_once(amazon)
    lab.eventually(lambda: amazon.starts(job) and queued(amazon, job, "%M") >= "0:10")
    (server,) = (each for each in lab.cloud("sky").servers() if each.node == "lent001")
    lab.admin("mgmt", "systemctl kill --signal=KILL slurmctld; systemctl restart slurmctld")
    assert lab.eventually(lambda: queued(amazon, job)) == "RUNNING"
    goes_on(lab, amazon, job, server.address)


def test_a_node_is_taken_back_with_its_job_by_a_slurmctld_that_had_saved_neither(lab, amazon):
    """It saves at most every five seconds. The test keeps the files that it had before that."""
    lab.admin("mgmt", "systemctl stop tigon-cloud.timer tigon-cloud")
    job = submit_once(amazon)
    lab.eventually(lambda: "POWERING_UP" in lab.nodes()["lent001"])
    lab.admin("mgmt", f"mkdir -p /root/saved; touch /root/saved/asked; scontrol update jobid={job} comment=save")
    saved = f"sudo find {STATE}/job_state {STATE}/node_state -newer /root/saved/asked"
    lab.eventually(lambda: len(lab.host("mgmt").run(saved).stdout.split()) == 2)
    lab.admin("mgmt", f"cp -a {STATE}/job_state {STATE}/node_state /root/saved; systemctl start tigon-cloud.timer")
    lab.eventually(lambda: amazon.starts(job))
    (server,) = (each for each in lab.cloud("sky").servers() if each.node == "lent001")
    put_back = f"cp -a /root/saved/*_state {STATE}; rm -r /root/saved"
    lab.admin(
        "mgmt", f"systemctl kill -s KILL slurmctld; systemctl stop slurmctld; {put_back}; systemctl start slurmctld"
    )
    assert lab.eventually(lambda: queued(amazon, job)) == "CONFIGURING"
    goes_on(lab, amazon, job, server.address)


def test_data_and_results_pass_private_folders_and_an_eviction(lab, amazon, request):
    folders = "/tmp /var/tmp /dev/shm"
    lab.admin("mgmt", "scontrol update partitionname=bought oversubscribe=force:2")  # a node has one core
    request.addfinalizer(lambda: lab.admin("mgmt", "scontrol update partitionname=bought oversubscribe=no"))
    script = f"""mkdir $TMPDIR/results; attempt=${{SLURM_RESTART_COUNT:-0}}
        for each in {folders}; do cp /var/local/data/README $each/secret; done
        srun -n1 cat /tmp/secret /var/tmp/secret /dev/shm/secret >$TMPDIR/results/$attempt
        echo began $(hostname) >>began-$SLURM_JOB_ID; {WAIT}"""
    job = amazon.submit("-p bought -n1 --mem=100", script)
    (node,) = lab.eventually(lambda: amazon.starts(job))
    look = f"find {folders} -name secret 2>/dev/null; ps -o user= -u researcher; cat /var/local/data/README"
    assert lab.host("outsider@login1").check_output(f"srun -p bought -w {node} --mem=100 sh -c %s", look) == "stars"
    amazon.call(f"evict/{amazon.instance_of(node)}", seconds=120)
    lab.eventually(lambda: len(amazon.starts(job)) == 2)
    amazon.release(job)
    lab.eventually(lambda: len(results(amazon, job)) == 2, 60)
    assert results(amazon, job) == dict.fromkeys("01", b"stars\n" * 3)


def test_results_that_are_not_sent_are_kept_in_the_users_home(lab, amazon):
    amazon.user.check_output("rm -rf unsent-results")
    job = amazon.submit(
        "-p bought", "mkdir -p $TMPDIR/results/a; cd $TMPDIR/results; echo 1 >small; seq 500000 >a/-large"
    )
    assert amazon.ended(job) == "COMPLETED"
    assert lab.eventually(lambda: results(amazon, job), 60) == {"small": b"1\n"}
    assert amazon.user.check_output(f"tail -n 1 unsent-results/{job}/a/-large") == "500000"


@pytest.mark.parametrize("keys_moved", [False, True])
def test_a_new_name_is_refused_before_anything_is_touched(lab, amazon, keys_moved):
    def held():
        return lab.admin("mgmt", "find /etc/tigon /etc/slurm -type f -exec sha256sum {} + | sort")

    before, store = held(), lab.inventory / ".tigon/_lab"
    with lab.editing() as keys:
        keys["cluster_name"] = "other"
    if keys_moved:
        (store / "elastic").rename(store / "other")
    for playbook in ("site.yml", "playbooks/destroy.yml"):
        output = lab.playbook(playbook, status=2, tigon_destroy="other", tigon_replace_keys=True)
        assert "Put back `cluster_name: elastic`" in " ".join(output.split())
        assert "AWS and Google" not in output
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        lab.tigon("plan", "--diff")
    assert "cannot be renamed" in refusal.value.stderr
    assert (store / "other").exists() == keys_moved
    assert held() == before


def test_a_change_that_slurmctld_refuses_is_undone_in_every_part(lab, amazon):
    def held():
        places = "/etc/tigon/cloud /etc/tigon/*.json /etc/slurm /var/lib/tigon-nodes/images.json"
        return lab.admin("mgmt", f"find {places} -type f -printf '%u %m ' -exec sha256sum {{}} ';' | sort")

    before = held()
    keys = lab.keys()
    clouds, pools = keys["cluster_clouds"], keys["cluster_pools"]
    clouds["sky"]["flavours"]["huge"] = {"cores": 4}
    pools["lent"]["flavour"], pools["bought"]["elastic"] = "huge", 3
    pools["bought"]["market"]["data"]["results"] = "s3://survey/elsewhere"
    output = lab.playbook(
        "playbooks/resize.yml",
        status=2,
        cluster_clouds=clouds,
        cluster_pools=pools,
        cluster_budget={"per_month": 0},
        cluster_partitions=keys["cluster_partitions"]
        | {"bad": {"pools": ["phys"], "slurm": {"TRESBillingWeights": "x=1"}}},
    )
    assert "last good configuration is back in use" in " ".join(output.split())
    assert held() == before
    job = amazon.submit("-p all -N2 -w lent001,bought004", "srun hostname")
    lab.eventually(lambda: not queued(amazon, job), 120)
    assert sorted(amazon.user.check_output(f"cat {job}.out").split()) == ["bought004", "lent001"]
