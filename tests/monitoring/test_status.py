import pytest
from prometheus_client.parser import text_string_to_metric_families

from tigon.monitoring import findings, metrics, survey
from tigon.slurm.nodes import Node

RUNS = {"running": True, "active": True, "held_back": ""}
WELL = {
    "at": 1e9,
    "controller": RUNS,
    "partitions": {"batch": {"up": True, "cpus": {"allocated": 2, "idle": 6, "other": 0}}},
    "jobs": {"totals": {"running": 1}, "counts": {}, "vms": {"running": 1}, "longest_wait": {}, "median_wait": {}},
    "nodes": {"n1": {"condition": "busy", "reason": ""}},
    "database": True,
    "unsent": 0,
    "cloud": None,
    "roll": None,
    "new_image": [],
    "outdated": [],
    "unjoined": {},
    "backed_up": 1e9,
    "alerts": [],
}
TIMER = {"set_up": 1e9, "error": "", "copy_to": "store"}
ALERT = {"labels": {"alertname": "DiskNearlyFull"}, "annotations": {"summary": "/ on db is full."}}


def nodes(condition, reasons):
    return {"nodes": {f"n{index}": {"condition": condition, "reason": why} for index, why in enumerate(reasons, 1)}}


def screen(**surveys):
    return list(findings.lines(findings.report("test", surveys)))


def test_a_cluster_that_is_well_takes_two_lines():
    standby = {"controller": RUNS | {"active": False}, "alerts": []}
    assert screen(a=WELL, b=standby) == ["test: all is well", "  In control: a. Nodes: 1 busy. Jobs: 1 running."]


@pytest.mark.parametrize(
    ("seen", "well", "what", "do"),
    [
        ({"database": False, "unsent": 1200}, False, "1,200 records wait", "systemctl start mariadb slurmdbd"),
        (nodes("sick", ["tigon health: no link"] * 3), False, "n[1-3] are sick: no link", "returns by itself"),
        (nodes("failed", ["Prolog error"]), False, "n1 is drained by Slurm", "state=resume node=n1"),
        (nodes("drained", ["fan"]), True, "n1 is drained: fan", "state=resume node=n1"),
        ({"backed_up": None, "backup_timer": TIMER}, True, "No backup has been taken", "tigon-backup"),
        ({"backed_up": None, "backup_timer": TIMER | {"set_up": 1e9 - 9000}}, False, "No backup", "tigon-backup"),
        ({"backed_up": 1e9 - 3 * 86400, "backup_timer": TIMER}, False, "3 days old", "tigon-backup"),
        ({"backup_timer": TIMER | {"error": "no space"}}, True, "failed: no space", "each hour"),
        ({"new_image": ["rc"]}, True, "a new image for rc", "reimage.yml"),
        ({"alerts": None}, False, "Prometheus does not answer", "journalctl -u prometheus"),
        ({"alerts": [ALERT] * 3}, False, "/ on db is full. (2 more like it)", "See Prometheus"),
    ],
)
def test_each_finding_says_what_to_do(seen, well, what, do):
    first, _, finding, advice = screen(a=WELL | seen)
    assert ("all is well" in first, what in finding, do in advice) == (well, True, True)


def test_with_no_controller_it_says_so_first():
    assert "No controller is in control" in screen(a="no route to host")[1]


def test_thousands_of_faults_fit_a_screen_and_a_reason_stays_text():
    lines = screen(a=WELL | nodes("down", [f"\x1b[2J fault\n{number}" for number in range(5000)]))
    assert len(lines) <= 24
    assert all(line.isprintable() and len(line) < 500 for line in lines)


@pytest.mark.parametrize(
    ("flags", "reason", "condition"),
    [
        ("MIXED", "", "busy"),
        ("IDLE DRAIN", "tigon health: no link", "sick"),
        ("IDLE DRAIN", "fan", "drained"),
        ("IDLE DRAIN", "Prolog error", "failed"),
        ("DOWN NOT_RESPONDING", "Not responding", "down"),
        ("IDLE DRAIN INVALID_REG", "Low RealMemory", "invalid"),
        ("IDLE CLOUD POWERED_DOWN", "", "off"),
        ("IDLE MAINTENANCE RESERVED", "", "maintenance"),
    ],
)
def test_a_node_has_one_condition(flags, reason, condition):
    assert survey.condition(Node("n1", frozenset(flags.split()), reason)) == condition


def samples(seen):
    families = text_string_to_metric_families(metrics.text(seen).decode())
    return [(sample.name, sample.labels, sample.value) for family in families for sample in family.samples]


def test_a_reason_stays_one_label_and_vm_jobs_are_counted():
    reason = 'fan"} 1\ntigon_nodes 9\\'
    found = samples(WELL | nodes("drained", [reason]))
    assert ("tigon_node_out_of_service", {"node": "n1", "condition": "drained", "reason": reason}, 1) in found
    assert ("tigon_vm_jobs", {"state": "running"}, 1) in found


def test_the_controller_on_standby_counts_nothing_twice():
    found = samples({"controller": RUNS | {"active": False}})
    assert found == [("tigon_controller_running", {}, 1), ("tigon_controller_active", {}, 0)]


def test_what_is_spent_is_in_the_metrics_and_a_ledger_that_cannot_be_read_is_a_fault():
    sums = {"account": None, "per_hour": None, "per_month": 90, "usd_per_hour": 2, "spent_usd": 7, "promised_usd": 3}
    totals = {"instance_seconds": 60, "idle_seconds": 6, "lost_core_seconds": 5, "evictions": 1}
    cloud = {"stale": False, "pools": {}, "clouds": {}, "market": {"budget": [sums], "totals": {"bought": totals}}}
    families = text_string_to_metric_families(metrics.text(WELL | {"cloud": cloud}).decode())
    found = {s.name.removeprefix("tigon_cloud_"): s.value for family in families for s in family.samples}
    names = ("spent_dollars", "monthly_cap_dollars", "hourly_cap_dollars", "evictions_total", "ledger_up")
    assert [found.get(name) for name in names] == [7, 90, None, 1, 1]
    assert "Nothing is bought: damaged" in str(screen(a=WELL | {"cloud": cloud | {"market": {"error": "damaged"}}}))
