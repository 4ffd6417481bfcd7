"""What the module tigon_slurm does on a controller."""

import json
from typing import Any

from tigon.base.files import write
from tigon.host import departure, facts, lease
from tigon.host.work import Work

from . import controller, host_list, identity, live, pair
from .companions import Companions


def _keep_companions(asked: dict[str, Any], work: Work) -> None:
    companions = Companions(pair.kept("slurm-good") / "slurm.conf")
    match asked["companions"]:
        case "keep":
            companions.keep()
        case "forget":
            companions.forget()
        case _:
            companions.put_back(work, asked["with_kits"])


def serve(asked: dict[str, Any], check: bool) -> dict[str, Any]:
    """The action plugin decides. Each of its calls asks for some of these, which are done in this order."""
    work = Work(check)
    answer: dict[str, Any] = {}
    if "name" in asked:
        answer["name"] = identity.name()
    if "stand" in asked:
        answer["standing"] = controller.standing()
    if "open" in asked:
        record = None if asked["restoring"] and pair.is_lost() else pair.kept("hosts.json")
        answer |= {"lab": facts.lab(), **controller.holdings()}
        answer["holder"] = lease.take(**asked["open"]) if asked["open"] else None
        answer["record"] = json.loads(record.read_text()) if record and record.exists() else None
    if asked.get("token"):
        lease.require(asked["token"])
    if "companions" in asked:
        _keep_companions(asked, work)
    if "try" in asked:
        controller.try_out(asked["try"], remember=not work.check)
    if "steps" in asked:
        answer["failures"] = controller.act(asked["steps"])
    if "install" in asked:
        controller.install(asked["install"], work, asked["new_keys"])
    if "follow" in asked:
        controller.follow(asked["follow"], work)
    if "share" in asked:
        pair.share(work=work, **asked["share"])
    if "retire" in asked:
        answer["unreached"] = departure.retire(asked["retire"])
    if "await" in asked:
        answer["faults"] = live.faults(*asked["await"])
    if "record" in asked:
        write(pair.kept("hosts.json"), json.dumps(asked["record"]).encode())
    if "addresses" in asked:
        answer["addresses"] = [host["address"] for host in host_list.read().values()]
    if "observe" in asked:
        answer |= controller.observe(with_jobs=asked["observe"], with_lists=asked["lists"])
    return answer | {"changes": work.changes, "diffs": work.diffs}
