import pytest

from tigon.host import nvidia
from tigon.host.cpus import Cpus, numbers
from tigon.host.facts import local_addresses
from tigon.slurm.config.conf import files

LISTING = """GPU 0: NVIDIA A100-SXM4-40GB (UUID: GPU-aa)
  MIG 3g.20gb     Device  0: (UUID: MIG-01)
  MIG 1g.5gb      Device  1: (UUID: MIG-02)
GPU 1: Tesla T4 (UUID: GPU-bb)
"""
REPORT = """<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">
<nvidia_smi_log>
<gpu id="00000000:07:00.0"><product_name>NVIDIA A100-SXM4-40GB</product_name><uuid>GPU-aa</uuid>
  <minor_number>1</minor_number><mig_mode><current_mig>Enabled</current_mig></mig_mode><mig_devices>
  <mig_device><index>0</index><gpu_instance_id>2</gpu_instance_id><compute_instance_id>0</compute_instance_id></mig_device>
  <mig_device><index>1</index><gpu_instance_id>7</gpu_instance_id><compute_instance_id>0</compute_instance_id></mig_device>
  </mig_devices></gpu>
<gpu id="00000000:C1:00.0"><product_name>Tesla T4</product_name><uuid>GPU-bb</uuid>
  <minor_number>0</minor_number><mig_mode><current_mig>N/A</current_mig></mig_mode></gpu>
</nvidia_smi_log>
"""
MINORS = "config 1\ngpu1/gi2/access 156\ngpu1/gi2/ci0/access 157\ngpu1/gi7/access 201\ngpu1/gi7/ci0/access 202\n"


def machine(folder, threads, socket_of, siblings_of):
    for thread in range(threads):
        (topology := folder / f"cpu/cpu{thread}/topology").mkdir(parents=True)
        (topology / "physical_package_id").write_text(f"{socket_of(thread)}\n")
        (topology / "thread_siblings_list").write_text(siblings_of(thread) + "\n")
    (folder / "cpu/online").write_text(f"0-{threads - 1}\n")
    return Cpus.read(folder)


@pytest.fixture
def epyc(tmp_path):
    return machine(tmp_path, 256, lambda n: n % 128 // 64, lambda n: f"{n % 128},{n % 128 + 128}")


def test_threads_become_core_indexes(epyc):
    assert epyc.layout() == {"sockets": 2, "cores_per_socket": 64, "threads_per_core": 2, "numa_nodes": 1}
    assert epyc.cores(numbers("0-15,128-143")) == list(range(16))


def test_cores_are_numbered_by_socket_where_the_kernel_alternates(tmp_path):
    assert machine(tmp_path, 8, lambda n: n % 2, str).cores([1, 3, 5, 7]) == [4, 5, 6, 7]


@pytest.mark.parametrize("declared", [None, {"t4": 1, "3g.20gb": 1, "1g.5gb": 1}])
def test_mixed_models_and_mig_slices_reach_gres_conf_with_whole_sockets(planned, epyc, declared):
    local = {"00000000:07:00.0": "0-15,128-143", "00000000:C1:00.0": "64-79,192-207"}
    gpus = nvidia.parse(REPORT, LISTING, MINORS, lambda bus: epyc.cores(numbers(local[bus])))
    seen = {"gpus": gpus, "hardware": epyc.layout() | {"memory_kib": 2**29}}
    pool = {"hardware": epyc.layout() | {"memory": "512G", "gpus": declared}} if declared else {}
    text = files(planned(groups={"cpu": ["n1"]}, pools={"cpu": pool}, observed={"n1": seen}))["gres.conf"]
    prefix, caps = "" if declared else "a100_", "/dev/nvidia-caps/nvidia-cap"
    assert [line.split()[2:5] for line in text.splitlines()[2:]] == [
        ["Type=t4", "File=/dev/nvidia0", "Cores=64-127"],
        [f"Type={prefix}3g.20gb", f"MultipleFiles=/dev/nvidia1,{caps}156,{caps}157", "Cores=0-63"],
        [f"Type={prefix}1g.5gb", f"MultipleFiles=/dev/nvidia1,{caps}201,{caps}202", "Cores=0-63"],
    ]


@pytest.mark.parametrize(
    ("model", "name"),
    [("Tesla P100-PCIE-12GB", "p100"), ("NVIDIA H100 80GB HBM3", "h100"), ("NVIDIA RTX A6000", "rtx_a6000")],
)
def test_a_model_gets_the_name_that_users_ask_for(model, name):
    assert nvidia.type_name(model) == name


def test_only_the_hosts_own_addresses_are_read():
    entries = [("10.0.0.0", "/24 link UNICAST"), ("10.0.0.5", "/32 host LOCAL"), ("127.0.0.1", "/32 host LOCAL")]
    assert local_addresses("".join(f"   |-- {address}\n      {kind}\n" for address, kind in entries * 2)) == [
        "10.0.0.5"
    ]
