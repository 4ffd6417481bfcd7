from hypothesis import given
from hypothesis import strategies as st

from tigon.base.nodelist import fold
from tigon.slurm.config.compose import compose
from tigon.slurm.config.definitions import from_files
from tigon.slurm.config.transition import Rules, Transition

NODES, PARTITIONS = ["n1", "n2", "n3", "n4"], ["a", "b", "c"]


def files(nodes, partitions):
    """`nodes` gives each node's GPUs, and `partitions` their members."""
    lines = [
        f"NodeName={n} CPUs=2 {f'Gres=gpu:{gpus}' * bool(gpus)} NodeAddr=10.0.0.{n[1]}" for n, gpus in nodes.items()
    ]
    lines += [
        f'PartitionName={name} Nodes="{fold(set(members) & nodes.keys())}"' for name, members in partitions.items()
    ]
    gres = [f"NodeName={n} Name=gpu File=/dev/nvidia{index}" for n, gpus in nodes.items() for index in range(gpus)]
    return {"slurm.conf": "\n".join(["GresTypes=gpu", *lines]), "gres.conf": "\n".join(gres)}


def job(number, state, partitions, nodes=(), required=()):
    shown = ",".join(partitions) if state == "PENDING" else partitions[0]
    row = {"id": str(number), "user": "u", "state": state, "partitions": shown, "listed": ",".join(partitions)}
    return row | {"nodes": fold(nodes), "required": fold(required)}


def change(before, after, jobs=(), reasons=None, closed=(), **rules):
    old, new = from_files(before), from_files(after)
    nodes = {name: {"flags": ["IDLE"], "reason": "", "partitions": []} for name in old.nodes}
    nodes |= {name: {"flags": ["DRAIN"], "reason": why, "partitions": []} for name, why in (reasons or {}).items()}
    partitions = {name: "DRAIN" if name in closed else "UP" for name in old.partitions}
    live = {"nodes": nodes, "partitions": partitions, "jobs": list(jobs), "qos": []}
    return Transition(old, new, live, Rules(**{"staying": set(new.nodes)} | rules))


def some_of(items, **options):
    return st.lists(st.sampled_from(list(items)), unique=True, **options)


clusters = st.tuples(
    st.dictionaries(st.sampled_from(NODES), st.integers(0, 2), min_size=1),
    st.dictionaries(st.sampled_from(PARTITIONS), some_of(NODES), min_size=1),
)


@given(clusters, clusters, st.data())
def test_no_composed_configuration_would_fail_a_job_or_drop_what_is_still_open(old, new, data):
    jobs = []
    for number in range(data.draw(st.integers(0, 3))):
        nodes = data.draw(some_of(old[0]))
        named, required = data.draw(some_of(old[1], min_size=1)), data.draw(some_of(old[0], max_size=1))
        jobs.append(job(number, "RUNNING" if nodes else "PENDING", named, nodes, required))
    drained, closed = data.draw(some_of(old[0])), data.draw(some_of(old[1]))
    transition = change(files(*old), files(*new), jobs, dict.fromkeys(drained, "x"), closed)
    before, result = transition.current, from_files(compose(files(*new), transition))

    def same(node):
        return [(side.nodes[node].values, len(side.nodes[node].gres)) for side in (before, result)]

    for each in transition.jobs:
        assert set(each.listed) <= result.partitions.keys()
        assert each.required <= result.nodes.keys()
        assert all(same(node)[0] == same(node)[1] for node in each.nodes)
    assert all(same(node)[0] == same(node)[1] for node in old[0].keys() - drained)
    assert old[1].keys() - closed <= result.partitions.keys()
    if not jobs and old[0].keys() <= set(drained) and old[1].keys() <= set(closed):
        assert {n: len(node.gres) for n, node in result.nodes.items()} == new[0]
        assert result.partitions.keys() == new[1].keys()


TWO, ONE = files({"n1": 0, "n2": 0}, {"a": NODES}), files({"n1": 0}, {"a": NODES})


def test_only_our_own_drain_is_undone():
    transition = change(TWO, TWO, reasons={"n1": "bad fan", "n2": "tigon: leaving the cluster"})
    assert [step.says for step in transition.completions()] == ["resume n2"]


def test_a_persons_drain_keeps_its_reason_while_the_node_leaves():
    assert list(change(TWO, ONE, reasons={"n2": "bad fan"}).preparations()) == []


def test_a_node_that_could_not_be_planned_is_neither_drained_nor_dropped():
    transition = change(TWO, ONE, staying={"n1", "n2"})
    assert list(transition.preparations()) == []
    assert from_files(compose(ONE, transition)).partitions["a"].nodes == ["n1", "n2"]


def test_jobs_are_touched_only_when_that_is_asked_for():
    jobs = [job(1, "RUNNING", ["a"], ["n2"]), job(2, "RUNNING", ["a"], ["n1"])]
    assert [
        [step.says for step in change(TWO, ONE, jobs, evict=evict).preparations()] for evict in (None, "cancel")
    ] == [
        ["drain n2"],
        ["drain n2", "cancel job 1"],
    ]


def test_a_leaving_cloud_node_is_drained_even_if_withheld_but_not_while_it_boots_for_a_job():
    before, after = files(dict.fromkeys(NODES, 0), {"a": NODES}), files({"n1": 0}, {"a": NODES})
    jobs, reasons = [job(1, "CONFIGURING", ["a"], ["n3"])], {"n2": "tigon cloud: pool rc is set aside"}
    leaving = change(before, after, jobs, reasons)
    leaving.live["nodes"]["n3"]["flags"] = ["ALLOCATED", "CLOUD", "POWERING_UP"]
    assert [step.says for step in leaving.preparations()] == ["drain n[2,4]"]
    assert "n3" in leaving.kept_nodes


def test_a_refused_change_gives_back_the_nodes_that_were_drained_for_it_and_can_still_work():
    before, after = files(dict.fromkeys(NODES, 0), {"a": NODES}), files({"n1": 1, "n4": 1}, {"a": NODES})
    reasons = {"n1": "tigon: its hardware is changing", "n2": "tigon: leaving", "n3": "tigon: leaving", "n4": "bad fan"}
    (step,) = change(before, after, reasons=reasons).reversals(intact=["n2"])
    assert step.command == ["scontrol", "update", "node=n[1-2]", "state=resume"]
