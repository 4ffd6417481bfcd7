import json

from tigon.vm import qemu
from tigon.vm.shape import Shape

DESIGN = qemu.Design(Shape([2, 2], 2, [4096, 4096]), emulated=False)
BACKING = qemu.Backing([qemu.Layer("/job/disk"), qemu.Layer("/home/a,b/image", "raw")], "/job/seed")


def values(option, design=DESIGN, **backing):
    words = qemu.arguments(design, BACKING._replace(**backing), {"monitor": 3, "console": 4, "agent": 5})
    found = [words[at + 1] for at, word in enumerate(words) if word == option]
    return [json.loads(value) if value.startswith("{") else value for value in found]


def test_under_kvm_a_guest_has_the_hosts_cpu_and_its_numa_nodes():
    assert (values("-accel"), values("-cpu")) == (["kvm"], ["host,topoext=on"])
    assert values("-smp") == ["8,sockets=2,cores=2,threads=2"]
    assert [(ram["host-nodes"], ram["size"]) for ram in values("-object", nodes=[1, 3])] == [([1], 2**32), ([3], 2**32)]


def test_where_numa_nodes_differ_each_core_is_a_socket_on_its_own_node():
    design = DESIGN._replace(shape=Shape([2, 1], 1, [2048, 1024]))
    assert values("-smp", design) == ["3,sockets=3,cores=1,threads=1"]
    assert values("-numa", design)[2:] == [f"cpu,node-id={node},socket-id={at}" for at, node in enumerate([0, 0, 1])]


def test_huge_pages_are_all_taken_at_the_start():
    for ram in values("-object", huge_page=1024, nodes=[0, 1]):
        assert (ram["hugetlb"], ram["hugetlbsize"], ram["prealloc"], ram["policy"]) == (True, 2**30, True, "bind")


def test_a_clone_cannot_write_to_its_template():
    assert {(ram["share"], ram["readonly"]) for ram in values("-object", template="/cache/t")} == {(False, True)}


def test_each_device_has_a_port_and_a_cards_functions_stay_together():
    cards = [["0000:3b:00.0", "0000:3b:00.1"], *([f"0000:5e:02.{index}"] for index in range(8))]
    devices = values("-device", devices=cards)
    given = [(each["host"], each["bus"], each["addr"]) for each in devices if each["driver"] == "vfio-pci"]
    assert given[:3] == [
        ("0000:3b:00.0", "lent0", "0.0"),
        ("0000:3b:00.1", "lent0", "0.1"),
        ("0000:5e:02.0", "lent1", "0.0"),
    ]
    ports = [each for each in devices if each.get("id", "").startswith("lent")]
    assert len({port["addr"] for port in ports}) == len({port["chassis"] for port in ports}) == 9


def test_no_file_is_opened_but_those_named_and_each_in_its_stated_format():
    top = values("-blockdev")[0]
    assert (top["backing"]["driver"], top["backing"]["read-only"]) == ("raw", True)
    assert top["backing"]["file"]["filename"] == "/home/a,b/image"
    assert qemu.disk([qemu.Layer("/image")])["backing"] is None


def test_a_black_box_has_no_share_and_a_closed_network():
    assert "restrict=on" in values("-netdev")[0]
    assert not [each for each in values("-device") if "fs" in each["driver"] or "9p" in each["driver"]]


def test_a_vm_that_hibernated_in_format_1_finds_the_machine_that_it_left():
    """QEMU takes up a saved state only into the same devices, in the same order. A change needs a new format."""
    design = qemu.Design.parse(json.loads('[[[1], 1, [758]], true, "virtiofs", 1, false]'))
    assert values("-machine", design)[0].split(",")[:5] == [
        "pc-q35-10.0",
        "sata=off",
        "smbus=off",
        "i8042=off",
        "vmport=off",
    ]
    assert values("-cpu", design) == ["qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt"]
    assert [ram["id"] for ram in values("-object", design)] == ["ram0"]
    assert [each["driver"] for each in values("-device", design, shares=["/home"])] == [
        *["virtio-blk-pci"] * 2, "virtio-serial-pci", "virtserialport", "virtio-rng-pci", "pvpanic", "virtio-net-pci",
        "pcie-root-port", "vhost-user-fs-pci",
    ]  # fmt: skip
