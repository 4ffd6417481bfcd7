import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tigon.base.problems import BadInput
from tigon.images import guests
from tigon.site.roles import vms
from tigon.site.schema.vms import SHIPPED_SERVICES
from tigon.vm.cluster import command, layout, member, network
from tigon.vm.settings import Settings


@pytest.fixture
def known(planned, monkeypatch, tmp_path):
    monkeypatch.setenv("TIGON_VM_STORE", str(tmp_path))
    images = {"debian12": {}, "debian13": {"services": "mpi"}}
    plan = planned(pools={"cpu": {"hypervisor": True}}, images=images)
    built = {name: {"id": name, "format": "qcow2"} for name in images}
    values = vms.for_host(plan, plan.cluster.logins[0], built, [], guests.services(plan.cluster.site))
    return Settings("test", built, None, values["services"])


def submission(known, words):
    return command.submission(command.parser().parse_args(["create", *shlex.split(words)]), known)


def test_the_recipes_that_ship_are_those_that_the_schema_knows(planned):
    assert tuple(guests.services(planned().cluster.site)) == SHIPPED_SERVICES


def test_a_request_becomes_one_job_whose_command_stays_as_it_was_typed(known):
    options, script = submission(known, "--nodes 4 --service mpi --cpus 3 --mem 1G --time 2h --sriov -- echo '$(a) b'")
    assert {"--ntasks=4", "--nodes=4", "--gres=vf:1", "--mem-per-cpu=342M", "--time=02:00:00"} < set(options)
    *_, wish, program, word = shlex.split(script)
    assert (layout.Wish.of(wish), program, word) == (("debian13", "mpi", 4, True), "echo", "$(a) b")


@pytest.mark.parametrize(
    ("words", "error"),
    [("--image debian12", "not made for plain. Use debian13"), ("--service spark", "No image has the service")],
)
def test_an_image_must_be_made_for_the_service(known, words, error):
    with pytest.raises(BadInput, match=error):
        submission(known, f"--nodes 2 {words}")


@given(st.text() | st.sampled_from(["[]", "{}", '{"image":1,"service":1,"vms":1e999,"sriov":1}']))
def test_any_other_comment_is_no_cluster(text):
    assert layout.Wish.of(layout.MARK + text) is None


@given(st.lists(st.integers(1, 12), min_size=1, max_size=20))
def test_each_vm_has_a_port_of_its_own_on_its_node(counts):
    nodes = [f"hv{index}" for index in range(len(counts))]
    placing = layout.placing([*nodes, "x", "y"], ",".join(map(str, counts)) + ",2(x2)")
    assert [placing.count(node) for node in (*nodes, "x", "y")] == [*counts, 2, 2]
    assert len(set(zip(placing, network.ports(placing), strict=True))) == len(placing)


def test_no_port_is_one_that_a_user_could_take():
    assert max(*network.ports(["hv"] * 64), *network._SOURCE_PORTS) < 1024
    with pytest.raises(BadInput, match="64 on a node"):
        network.ports(["hv"] * 65)


def test_a_recipes_variables_are_filled_in():
    filled = member.variables({"TIGON_PREFIX": "/p"}, {"PATH": "$TIGON_PREFIX/bin:$PATH"})
    assert filled["PATH"].startswith("/p/bin:/usr/")


@pytest.mark.parametrize(
    ("failures", "seconds", "expected"),
    [(1, 3.4, 0.25), (2, 3.4, 1), (9, 3.4, 5), (9, 0.2, 1), (9, 0.001, 0.25)],
)
def test_a_vm_waits_long_for_another_only_after_several_dear_tries(failures, seconds, expected):
    assert member.pause(failures, seconds) == expected
