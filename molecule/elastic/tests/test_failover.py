import pytest


@pytest.mark.quick
def test_a_second_controller_joins_under_a_job_and_takes_over_jobs_and_elastic_nodes(lab):
    user = lab.host("researcher@login1")
    script = "echo began >>began-$SLURM_JOB_ID; until [ -e go-$SLURM_JOB_ID ]; do sleep 0.5; done; srun true"
    job = lab.submit("researcher@login1", "-p mixed -w phys1 --no-requeue", script)
    lab.eventually(lambda: user.file(f"began-{job}").exists)
    lab.place("mgmt2", "controller")
    with lab.editing() as keys:
        keys["cluster_failover"] = {"after": "20s"}
    lab.tigon("lab", "up")
    lab.playbook("site.yml")
    assert [lab.host(name).run("tigon-cluster active").succeeded for name in ("mgmt", "mgmt2")] == [True, False]

    lab.cut_power("mgmt")
    assert user.check_output("timeout 280 srun -Q -p near -w near003 hostname") == "near003"
    assert lab.host("mgmt2").run("tigon-cluster active").succeeded
    user.check_output(f"touch go-{job}")
    assert lab.ended("researcher@login1", job) == "COMPLETED"
    assert user.check_output(f"cat began-{job}") == "began"
