from tigon.slurm.config.conf import files, slurm_conf


def lines(text, start):
    return [line for line in text.splitlines() if line.startswith(start)]


def test_a_node_in_three_partitions_is_defined_once(planned):
    text = slurm_conf(planned(partitions={name: {"pools": ["cpu"], "nodes": "n1"} for name in ("a", "b", "all")}))
    assert [line.split()[0] for line in lines(text, "NodeName")] == ["NodeName=n[1-2]"]
    assert [line.split()[1] for line in lines(text, "PartitionName")] == ["Nodes=n[1-2]"] * 3


def test_32_vcpus_on_two_sockets_with_two_threads_are_2_by_8_by_2(planned):
    pool = {"hardware": {"cpus": 32, "sockets": 2, "threads_per_core": 2, "memory": "64G"}}
    assert "CPUs=32 Sockets=2 CoresPerSocket=8 ThreadsPerCore=2" in slurm_conf(planned(pools={"cpu": pool}))


def test_each_node_gets_its_own_address_whatever_the_order_of_names(planned):
    addresses = {"n10": "10.0.0.10", "n9": "10.0.0.9", "n09.example.org": "10.0.0.109"}
    (line,) = lines(slurm_conf(planned(groups={"cpu": list(addresses)}, addresses=addresses)), "NodeName")
    assert line.split()[0] == "NodeName=n[9-10,09]"
    assert line.endswith("NodeAddr=10.0.0.9,10.0.0.10,10.0.0.109")


def test_a_sites_settings_pass_through_and_join_our_lists(planned):
    text = slurm_conf(
        planned(slurm={"schedulerparameters": "bf_window=99,defer", "MailDomain": "a#b", "DefMemPerNode": 5})
    )
    assert lines(text, "SchedulerParameters") == ["SchedulerParameters=bf_continue,bf_window=99,bf_resolution=60,defer"]
    assert r"MailDomain=a\#b" in text
    assert "DefMemPerCPU" not in text


def test_a_real_site_never_claims_hardware_that_it_lacks(planned):
    assert "config_overrides" not in slurm_conf(planned())


def test_the_controller_knows_mixed_gpus_of_a_node_that_has_never_answered(planned):
    pool = {"hardware": {"sockets": 2, "cores_per_socket": 4, "memory": "64G", "gpus": {"a100": 1, "t4": 1}}}
    written = files(planned(pools={"cpu": pool}))
    assert "Gres=gpu:a100:1,gpu:t4:1" in written["slurm.conf"]
    assert [line.split()[2:5] for line in lines(written["gres.conf"], "NodeName")] == [
        ["Type=a100", "File=/dev/nvidia0", "Cores=0-3"],
        ["Type=t4", "File=/dev/nvidia1", "Cores=4-7"],
    ]


def test_islands_hang_from_one_top_switch(planned):
    plan = planned(groups={"cpu": [f"n{n}" for n in range(1, 12)]}, pools={"cpu": {"nodes_per_switch": 4}})
    assert [line.split()[1] for line in lines(files(plan)["topology.conf"], "Switch")] == [
        "Nodes=n[1-4]",
        "Nodes=n[5-8]",
        "Nodes=n[9-11]",
        "Switches=tigon-cpu-[1-3]",
    ]
