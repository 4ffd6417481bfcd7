"""What is wrong, and what to do about it. Values in, values out. Keys of the JSON are only ever added."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from tigon.base.nodelist import fold, short_name
from tigon.failover.fencing import MISSED
from tigon.slurm.nodes import HEALTH

Finding = tuple[bool, str, str]  # whether it is a problem or only worth knowing, what it is, and what to do

_BACKUP_DAYS, _FIRST_BACKUP_SECONDS, _MOST_LINES = 2, 7200, 6
_NODES = {
    "sick": ("sick", "Mend that. It returns by itself."),
    "down": ("down", "Power it on. If it is on, see there: journalctl -u slurmd"),
    "invalid": (
        "not as the inventory says",
        "Mend it or its pool's hardware, then: scontrol update state=resume node=",
    ),
    "failed": ("drained by Slurm", "See there: journalctl -u slurmd. Then: scontrol update state=resume node="),
    "drained": ("drained", "When it is ready: scontrol update state=resume node="),
}
_REIMAGE = "ansible-playbook playbooks/reimage.yml"


def report(name: str, surveys: Mapping[str, Mapping[str, Any] | str]) -> dict[str, Any]:
    """For each controller, its survey or why there is none."""
    answered = {host: seen for host, seen in surveys.items() if not isinstance(seen, str)}
    active = next((host for host, seen in answered.items() if "nodes" in seen), None)
    seen = answered[active] if active else {}
    found = list(_controllers(surveys, active))
    if active:
        found += [*_accounting(seen), *_admission(seen), *_nodes(seen), *_cloud(seen["cloud"]), *_images(seen)]
        found += _partitions(seen["partitions"])
        found += _hosts(seen.get("hosts", {}), {short_name(host) for host in surveys.keys() - answered.keys()})
        found += _realtime(seen.get("realtime"))
    found += _alerts(next((each["alerts"] for each in answered.values()), []))
    return {
        "version": 1,
        "name": name,
        "well": not any(problem for problem, _, _ in found),
        "active": active,
        "nodes": dict(Counter(node["condition"] for node in seen.get("nodes", {}).values())),
        "jobs": seen["jobs"]["totals"] if active else {},
        "problems": [{"what": what, "do": do} for problem, what, do in found if problem],
        "notes": [{"what": what, "do": do} for problem, what, do in found if not problem],
    }


def _controllers(surveys: Mapping[str, Mapping[str, Any] | str], active: str | None) -> Iterator[Finding]:
    if not active:
        yield True, "No controller is in control. Running jobs go on, and no other starts.", "Bring one back."
    for host, seen in surveys.items():
        if isinstance(seen, str):
            yield True, f"The controller {host} does not answer: {seen}", "Bring it back, then run site.yml."
        elif held := seen["controller"]["held_back"]:
            do = "Run site.yml." if held == MISSED else "Mend that. It then starts by itself."
            yield True, f"The controller {host} is held back, since {held}.", do
        elif not seen["controller"]["running"] or "error" in seen:
            what = f"slurmctld on {host} does not answer: {seen['error']}" if "error" in seen else ""
            yield True, what or f"slurmctld does not run on {host}.", "See there: journalctl -u slurmctld"


def _accounting(seen: Mapping[str, Any]) -> Iterator[Finding]:
    if not seen["database"]:
        what = f"The database does not answer. Jobs go on, and {seen['unsent']:,} records wait for it."
        yield True, what, "On its host: systemctl start mariadb slurmdbd"
    yield from _backups(seen["at"], seen["backed_up"], seen.get("backup_timer") or {})


def _backups(now: float, last: float | None, timer: Mapping[str, Any]) -> Iterator[Finding]:
    do = "On the active controller, run: tigon-backup" if timer else "Run site.yml."
    if not last:
        yield now - timer.get("set_up", 0) > _FIRST_BACKUP_SECONDS, "No backup has been taken.", do
    elif (days := (now - last) // 86400) >= _BACKUP_DAYS:
        yield True, f"The last backup is {days:.0f} days old.", do
    if timer.get("error"):
        yield False, f"The last backup failed: {timer['error']}", "Mend that. It is tried again each hour."
    if timer and not timer["copy_to"]:
        yield False, "No other host has a copy of the backups.", "Fetch them from /var/backups/tigon."


def _admission(seen: Mapping[str, Any]) -> Iterator[Finding]:
    alike = defaultdict(list)
    for name, why in seen.get("admission", {}).get("waiting", {}).items():
        alike[why].append(name)
    for why, names in alike.items():
        what = f"{fold(names)} {'each wait' if names[1:] else 'waits'} to be admitted: {why}."
        yield True, what, f"Read the fingerprint on its console, then: tigon admit {names[0]}=FINGERPRINT"
    if names := seen.get("admission", {}).get("unenrolled"):
        what = f"No TPM is enrolled for {fold(names)}, which would wait to be admitted after a power cut."
        yield False, what, "Run site.yml, which says why. An earlier image needs playbooks/reimage.yml."


def _nodes(seen: Mapping[str, Any]) -> Iterator[Finding]:
    waiting = seen.get("admission", {}).get("waiting", {})
    for condition, (words, do) in _NODES.items():
        alike = defaultdict(list)
        for name, node in seen["nodes"].items():
            if node["condition"] == condition and not (condition == "down" and name in waiting):
                alike[seen["unjoined"].get(name) or node["reason"].removeprefix(HEALTH)].append(name)
        groups = sorted(alike.items(), key=lambda item: -len(item[1]))
        if rest := [name for _, names in groups[_MOST_LINES:] for name in names]:
            groups[_MOST_LINES:] = [("other reasons, which sinfo -R lists", rest)]
        for reason, names in groups:
            what = f"{fold(names)} {'are' if names[1:] else 'is'} {words}" + (f": {reason}" if reason else ".")
            yield condition != "drained", what, do + fold(names) if do.endswith("=") else do


def _partitions(partitions: Mapping[str, Mapping[str, Any]]) -> Iterator[Finding]:
    for name, partition in partitions.items():
        do = f"When it is ready: scontrol update state=up partition={name}"
        if partition.get("state") == "drain":
            yield True, f"The partition {name} takes no new jobs.", f"{do}. If it has left the inventory, run site.yml."
        elif not partition["up"]:
            yield True, f"The partition {name} is down, so no job starts in it.", do


def _hosts(answers: Mapping[str, Mapping[str, Any]], known_silent: Collection[str]) -> Iterator[Finding]:
    faults, silent, unasked = (defaultdict[str, list[str]](list) for _ in range(3))
    for name, answer in answers.items():
        for fault in answer.get("faults", ()):
            faults[fault].append(name)
        if "silent" in answer and name not in known_silent:
            silent[answer["silent"]].append(name)
        if "unasked" in answer:
            unasked[answer["unasked"]].append(name)
    for why, names in list(silent.items())[:_MOST_LINES]:
        yield True, f"{fold(names)} did not answer the controller: {why}", "Bring it back, then run site.yml."
    for fault, names in list(faults.items())[: 2 * _MOST_LINES]:
        yield True, f"On {fold(names)}: {fault}", "Run site.yml."
    if (more := len(faults) - 2 * _MOST_LINES) > 0:
        yield True, f"{more:,} more things are not in effect.", "Run site.yml."
    for why, names in unasked.items():
        yield (
            False,
            f"{fold(names)} could not be checked: {why}.",
            "site.yml --check looks at each host that it runs on.",
        )


def _cloud(cloud: Mapping[str, Any] | None) -> Iterator[Finding]:
    if not cloud:
        return
    if cloud["stale"]:
        yield True, "The reconciler makes no pass.", "On the active controller, see: journalctl -u tigon-cloud"
    if error := (cloud.get("market") or {}).get("error"):
        yield True, f"Nothing is bought: {error}", "Put back the copy in the last backup: see docs/budget.md."
    for name, each in cloud["clouds"].items():
        if not each["answers"]:
            yield True, f"The cloud {name} does not answer: {each['error']}", "Check its API and credentials."
        elif each["error"]:
            yield True, f"In the cloud {name}, {each['error']}.", "See the provider's status page."
    for name, pool in cloud["pools"].items():
        if pool["state"] == "stopped":
            yield True, f"The {pool['reason']}", f"See tigon cloud console NODE, then: tigon cloud resume {name}"
        elif pool["reason"]:
            yield False, f"The {pool['reason']}", "It is tried again by itself."


def _realtime(realtime: Mapping[str, Any] | None) -> Iterator[Finding]:
    if realtime and not realtime["up"]:
        what = "The service for real-time jobs makes no pass, so Slurm's own preemption starts them."
        yield True, what, "On the active controller, see: journalctl -u tigon-realtime"
    for job, seconds in realtime["waiting"].items() if realtime else ():
        if seconds >= 60:
            yield False, f"The real-time job {job} has waited {seconds // 60:.0f} minutes.", "squeue says why."


def _images(seen: Mapping[str, Any]) -> Iterator[Finding]:
    roll = seen["roll"] or {"state": "done"}
    if roll["state"] != "done":
        what, do = outcome(roll)
        yield roll["state"] == "stopped", what, do
    elif seen["new_image"]:
        yield False, f"The inventory has a new image for {', '.join(seen['new_image'])}.", _REIMAGE
    elif seen["outdated"]:
        yield False, f"These run a former image: {fold(seen['outdated'])}.", _REIMAGE


def outcome(roll: Mapping[str, Any]) -> list[str]:
    """How a change of image stands, and unless it is done, what to do."""
    if roll["state"] == "done":
        return [f"The change of image is done: {_progress(roll)}."]
    if roll["state"] == "rolling":
        return [f"The image is being changed: {_progress(roll)}.", "Nothing. It goes on as jobs end: see tigon status."]
    again = "Restart it by hand, and run playbooks/rollback.yml again."
    either = f"To go back: ansible-playbook playbooks/rollback.yml. To try again: {_REIMAGE}"
    return [f"The change of image has stopped: {roll['reason']}", again if roll["back"] else either]


def _progress(roll: Mapping[str, Any]) -> str:
    phases = defaultdict(list, moved=roll["moved"])
    for node, move in roll["moves"].items():
        phases["waiting for jobs" if move["phase"] == "waiting" else move["phase"]].append(node)
    phases["left as they are, since they are out of service"] = roll["left"]
    return "; ".join(f"{fold(nodes)} {phase}" for phase, nodes in phases.items() if nodes) or "no node has moved"


def _alerts(alerts: list[Mapping[str, Any]] | None) -> Iterator[Finding]:
    """Those from Slurm's own metrics say what has been said above."""
    if alerts is None:
        yield True, "Prometheus does not answer.", "On the monitor, see: journalctl -u prometheus"
    alike = defaultdict(list)
    for alert in (alert for alert in alerts or () if alert["labels"].get("source") != "slurm"):
        alike[alert["labels"]["alertname"]].append(alert)
    for name, (first, *others) in alike.items():
        what = first["annotations"].get("summary", name) + (f" ({len(others)} more like it)" if others else "")
        yield first["labels"].get("severity") != "info", what, first["annotations"].get("advice", "See Prometheus.")


def lines(made: Mapping[str, Any]) -> Iterator[str]:
    def counted(counts: Mapping[str, int]) -> str:
        return ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items())) or "none"

    yield f"{made['name']}: " + ("all is well" if made["well"] else f"{len(made['problems'])} problem(s)")
    if made["active"]:
        yield f"  In control: {made['active']}. Nodes: {counted(made['nodes'])}. Jobs: {counted(made['jobs'])}."
    for mark, key in (("PROBLEM", "problems"), ("note", "notes")):
        for finding in made[key]:
            yield f"{mark:<8} " + "".join(c if c.isprintable() else " " for c in finding["what"])[:400]
            yield f"{'':<8} -> {finding['do']}"
