import contextlib

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tigon.ansible.filters import vm_sizes
from tigon.site.schema.hardware import Hardware
from tigon.site.sizing import DoesNotFit, FlavourRequest, Hypervisor, Reserve

NECTAR = {"sockets": 2, "cores_per_socket": 17, "memory": "272GiB"}
KEPT = {"cores": 2, "memory": "8GiB"}


@st.composite
def hosts(draw):
    """A host, what it keeps for itself, and every flavour that it allows."""
    sockets, split = draw(st.integers(1, 4)), draw(st.sampled_from([1, 2, 4]))
    host = Hardware(
        sockets=sockets,
        cores_per_socket=split * draw(st.integers(1, 16)),
        numa_nodes=sockets * split,
        threads_per_core=draw(st.sampled_from([1, 2, 4])),
        memory=draw(st.integers(16_384, 2**21)),
        gpus=draw(st.sampled_from([{}, {"a": 4}, {"a": 3, "b": 2}])),
    )
    reserve = Reserve(cores=draw(st.integers(0, host.cores - 1)), memory=draw(st.integers(0, 8192)))
    flavours = []
    for cores in range(1, host.cores + 1):
        with contextlib.suppress(DoesNotFit):
            flavours.append(Hypervisor(host, reserve).flavour("f", FlavourRequest(cores=cores)))
    assume(flavours)
    return host, reserve, flavours + Hypervisor(host, reserve).ladder()


@given(hosts(), st.data())
def test_any_mix_that_fits_by_cores_fits_by_memory(case, data):
    host, reserve, flavours = case
    free, used = host.cores - reserve.cores, 0
    while fitting := [flavour for flavour in flavours if flavour.cores <= free]:
        flavour = data.draw(st.sampled_from(fitting))
        free, used = free - flavour.cores, used + flavour.ram_mib + flavour.overhead_mib
    assert used <= host.memory - reserve.memory


@given(hosts())
def test_a_full_host_is_not_overcommitted_on_any_numa_node(case):
    host, reserve, flavours = case
    for flavour in flavours:
        cores = [host.cores // host.numa] * host.numa
        for index in range(reserve.cores):
            cores[index % host.numa] -= 1
        memory = [(host.memory - reserve.memory) / host.numa] * host.numa
        for _ in range(flavour.per_host):
            for node in sorted(range(host.numa), key=lambda node: -cores[node])[: flavour.numa_nodes]:
                cores[node] -= flavour.cores // flavour.numa_nodes
                memory[node] -= (flavour.ram_mib + flavour.overhead_mib) / flavour.numa_nodes
        assert min(cores) >= 0
        assert min(memory) > -0.001
        assert flavour.leftover.cores == sum(cores)
        assert flavour.leftover.memory_mib == round(sum(memory))


@given(hosts())
def test_threads_stay_with_their_core_and_gpus_are_whole(case):
    host, _, flavours = case
    for flavour in flavours:
        assert flavour.vcpus == flavour.cores * host.threads_per_core
        assert flavour.per_host >= 1
        assert flavour.cores % flavour.numa_nodes == flavour.ram_mib % flavour.numa_nodes == 0
        assert all(count * flavour.per_host <= host.gpus[model] for model, count in flavour.gpus.items())


def test_a_worked_example():
    # 264 GiB over 32 cores is 8,448 MiB each. Eight have 67,584, of which QEMU takes 128 + 64 + 132.
    (large,) = vm_sizes(NECTAR, KEPT, {"hpc.large": {"cores": 8}})
    assert (large["vcpus"], large["ram_mib"], large["per_host"], large["numa_nodes"]) == (8, 67_260, 4, 1)
    assert large["leftover"] == {"cores": 0, "memory_mib": 0, "gpus": 0}


def test_a_size_that_would_straddle_numa_nodes_leaves_cores_over():
    (flavour,) = vm_sizes(NECTAR, KEPT, {"ten": {"cores": 10}})
    assert (flavour["per_host"], flavour["leftover"]["cores"]) == (2, 12)


def test_a_gpu_brings_its_share_of_cores():
    host = {"sockets": 2, "cores_per_socket": 12, "memory": "128G", "gpus": {"p100": 4}}
    (flavour,) = vm_sizes(host, flavours={"one": {"gpus": 1}})
    assert (flavour["cores"], flavour["gpus"], flavour["per_host"]) == (6, {"p100": 1}, 4)


@pytest.mark.parametrize(
    ("wanted", "arithmetic"),
    [
        ({"cores": 34}, "2 sockets x 17 cores, less 2 reserved, leave 32"),
        ({"cores": 17}, "16 + 16 free cores. 16 would fit"),
        (
            {"cores": 8, "memory": "66GiB"},
            "8 cores x 8448 MiB = 67584 MiB, less 324 MiB for the hypervisor, leave 67260",
        ),
        ({"gpus": 1}, "the host has none"),
    ],
)
def test_a_flavour_that_cannot_fit_is_refused_with_the_arithmetic(wanted, arithmetic):
    with pytest.raises(DoesNotFit) as refusal:
        vm_sizes(NECTAR, KEPT, {"f": wanted})
    assert arithmetic in str(refusal.value)
