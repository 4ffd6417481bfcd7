"""What a run must know so that neither the firewall nor sshd shuts out someone who belongs."""

import ipaddress
from collections.abc import Collection, Mapping
from typing import Any

from tigon.base.errors import Failed
from tigon.base.problems import some
from tigon.site.plan import listeners
from tigon.site.plan.plan import Plan
from tigon.site.roles import firewall

from . import run

Answers = Mapping[str, Mapping[str, Any]]


def prepare(plan: Plan, answers: Answers, known: Collection[str]) -> list[str]:
    """`known` are the hosts that a run has reached before. Returns warnings."""
    _require_a_way_in(plan, answers)
    partial = run.get("run", "scope")["limited"] or run.get("run", "only_changed")
    reachable = {*answers, *(known if partial else ())} - {*run.get("run", "hung", [])}
    run.put("shared", "serving", [host for host in firewall.serving(plan) if host in reachable])
    run.put("shared", "controllers", plan.cluster.controllers)
    run.put("shared", "firewall_refusal", listeners.refusal(plan, answers))
    run.put("run", "addresses", list(filter(None, map(plan.slurm_addresses.get, answers))))
    run.put("shared", "new_addresses", run.get("shared", "new_addresses", False))
    by_password = [host for host, facts in answers.items() if _by_password(facts) and host not in plan.cluster.logins]
    if not by_password:
        return []
    return [
        f"Ansible logs in to {some(by_password)} with a password, so sshd there still takes that one user's. "
        "A run with a key and no password ends that: see ssh-copy-id."
    ]


def _by_password(facts: Mapping[str, Any]) -> bool:
    """sshd's log misses a password that is only the first of two steps, and Ansible one that a person typed."""
    return bool(facts["has_password"] or (facts["login"] and facts["login"]["password"]))


def password_admins(facts: Mapping[str, Any]) -> list[str]:
    """The operators whom a host still asks for a password. A run decides only for its own."""
    user = facts["login"]["user"] if facts["login"] else facts["remote_user"] or facts["admin"]
    others = set(facts["password_admins"]) - {user}
    return sorted(others | {user} if _by_password(facts) else others)


def _require_a_way_in(plan: Plan, answers: Answers) -> None:
    rule = plan.cluster.site.firewall
    if not rule.enabled or "0.0.0.0/0" in rule.ssh_from:
        return
    subnets, own = list(map(ipaddress.IPv4Network, [*rule.ssh_from, *plan.subnets])), set(plan.own_addresses)
    for host, facts in answers.items():
        caller = ipaddress.ip_address((facts["caller"] or "127.0.0.1").partition("%")[0])
        if not (caller.is_loopback or str(caller) in own or any(caller in subnet for subnet in subnets)):
            raise Failed(f"cluster_firewall.ssh_from: Ansible reaches {host} from {caller}, which would be shut out.")
