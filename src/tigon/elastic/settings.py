"""What a run has told the controller about its clouds."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tigon.base.errors import Unreadable
from tigon.base.nodelist import expand
from tigon.spot.terms import Budget, Terms

from .model import Pool

VERSION = 1


@dataclass(frozen=True)
class Settings:
    controller: str
    pools: dict[str, Pool]
    declared: list[str]  # the clouds that the inventory has
    clouds: dict[str, dict[str, Any]]  # those, and former ones that may still hold servers
    backups: list[str]  # the other controller's address
    budget: Budget


def read(folder: Path) -> Settings:
    plan = json.loads((folder / "plan.json").read_text())
    if plan["version"] != VERSION:
        raise Unreadable(f"{folder}/plan.json has format {plan['version']}, and this code reads {VERSION}.")
    pools = {}
    for name, values in plan["pools"].items():
        nodes = tuple(expand(values["nodes"]))
        lists = {"nodes": nodes, "static": frozenset(nodes[: values["static"]]), "shared": tuple(values["shared"])}
        market = Terms.of(values["market"]) if values.get("market") else None
        pools[name] = Pool(name=name, **values | lists | {"market": market})
    clouds = {path.stem: json.loads(path.read_text()) for path in sorted(folder.glob("clouds/*.json"))}
    budget = Budget(**plan.get("budget", {}))
    return Settings(plan["controller"], pools, plan["clouds"], clouds, plan.get("backups", []), budget)
