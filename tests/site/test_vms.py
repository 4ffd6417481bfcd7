import pytest

from tigon.site.roles import vms

POOLS = {"cpu": {"hypervisor": True}}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (
            {"images": {"debain12": {}}},
            'cluster_images.debain12: give its base (debian13 or debian12) or its file. Did you mean "debian12"?',
        ),
        (
            {"images": {"a": {"file": "a.img", "packages": ["x11-apps"]}}},
            "a.packages: is for an image that Tigon builds",
        ),
        ({"images": {"node": {"file": "a.img"}}}, "node.file: is for the images of VMs"),
        ({"pools": {"cpu": {"vm": {"emulation": True}}}}, "cpu.vm: needs hypervisor: true"),
        ({"pools": {"cpu": {"hypervisor": True, "vm": {"huge_pages": "4M"}}}}, "a huge page has 2MiB or 1GiB"),
        (
            {"pools": {"cpu": {"hypervisor": True, "vm": {"sriov": {"../x": {"count": 1, "vlan": 0}}}}}},
            "a network interface's name",
        ),
        ({"images": {"debian13": {"services": "sprak"}}}, 'services: no service "sprak". Did you mean "spark"?'),
        ({"vm": {"services": {"own": {"env": {"A": "$(id)"}}}}}, "own.env.A: '$(id)' is not a value without"),
        ({"portal": {"certificate": "a.pem"}}, "cluster_portal: give both certificate and key"),
        ({"vm": {"outbound": "everywhere"}}, "is not an IPv4 subnet"),
    ],
)
def test_a_mistake_is_named(problems, keys, words):
    (problem,) = problems(**keys)
    assert words in problem


def test_hypervisors_have_debian_13_unless_images_are_named_and_an_audit_always_has_it(planned):
    def images(**keys):
        return list(planned(**{"pools": POOLS} | keys).cluster.vm_images)

    assert (images(pools={"cpu": {}}), images(), images(images={"node": {}})) == ([], ["debian13"], ["debian13"])
    assert images(images={"own": {"file": "a"}}) == ["own"]
    assert images(images={"own": {"file": "a"}}, vm={"audit": True}) == ["own", "debian13"]


def test_no_choice_lets_a_black_box_reach_the_clusters_hosts_networks_or_file_servers(planned):
    plan = planned(
        pools=POOLS,
        vm={"outbound": ["Internet", "203.0.113.0/24"]},
        networks={"management": "10.1.0.0/16"},
        filesystems={"work": {"type": "lustre", "source": "203.0.113.5@o2ib:203.0.113.7@o2ib:/work"}},
        observed={"mgmt": {"addresses": ["10.1.0.2", "203.0.113.9"]}},
    )
    where = vms.outbound(plan)
    assert (where["internet"], where["allowed"]) == (True, ["203.0.113.0/24"])
    assert where["never"] == ["10.1.0.0/16", "127.0.0.0/8", "169.254.0.0/16", *(f"203.0.113.{n}/32" for n in (5, 7, 9))]
