"""The control host's side of changing a running Slurm: it observes, lets `Transition` decide, and acts."""

import contextlib
import functools
import hashlib
import json
import secrets
import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any

from ansible.errors import AnsibleConnectionFailure
from ansible.utils.display import Display

from tigon.base.errors import Failed
from tigon.base.nodelist import expand, short_name
from tigon.site.schema.operations import STATE_PATH
from tigon.slurm import change_calls
from tigon.slurm.config.compose import compose
from tigon.slurm.config.definitions import Definitions, from_files
from tigon.slurm.config.forecast import forecast, sentences
from tigon.slurm.config.transition import Rules, Step, Transition

from . import cloud_nodes, heartbeat, naming, planning, run
from .action import Action, Result, shown_diff

_OPTIONS = {
    "step": {
        "choices": ["identify", "stand", "open", "prepare", "begin", "share", "apply", "follow", "end", "confirm"],
        "required": True,
    },
    "exclusive": {"type": "bool", "default": True},
    "seconds": {"type": "int", "default": 20},
    "evict": {"choices": ["wait", "requeue", "cancel"], "default": "wait"},
    "forget": {"type": "list", "elements": "str", "default": []},
    "hosts": {"type": "list", "elements": "str", "default": []},
}
_MOST_ROUNDS = 8


def _parsed(files: Mapping[str, str]) -> Definitions:
    return _parsed_once(files.get("slurm.conf", ""), files.get("gres.conf", ""))


@functools.lru_cache(maxsize=4)
def _parsed_once(slurm_conf: str, gres_conf: str) -> Definitions:
    """A large cluster's files take a second to read, and each poll sees the same ones."""
    return from_files({"slurm.conf": slurm_conf, "gres.conf": gres_conf})


class Change(Action):
    def act(self) -> Result:
        self.options = self.validate_argument_spec(_OPTIONS)[1]
        self.check, self.changes, self.diffs = self._task.check_mode, list[str](), list[Result]()
        self.taken: set[str] = set()
        self.closing = False  # whether a partition is leaving, for which more must be asked about jobs
        try:
            result: Result = getattr(self, self.options["step"])() or {}
        except AnsibleConnectionFailure as error:
            raise Failed(f"The controller does not answer, so nothing more is changed. {error}") from None
        shown = {"diff": shown_diff(self.diffs, self.changes)} if self._task.diff else {}
        return {"changed": bool(self.changes), "changes": self.changes, **shown, **result}

    def _ask(self, **asked: Any) -> Result:
        asked = {name.rstrip("_"): value for name, value in asked.items()} | {"token": run.get("run", "token", None)}
        asked |= {"lists": self.closing, "restoring": run.get("shared", "restoring")}
        answer = self.on_host(change_calls.serve, asked, self.check)
        self.changes += answer["changes"]
        self.diffs += answer["diffs"]
        return answer

    def identify(self) -> None:
        """Asks each controller in turn for its cluster's name, before anything in a cloud is made under another."""
        cluster, host, names = run.source().cluster, self._task.delegate_to, run.get("run", "names", {})
        changes_clouds = self.options["exclusive"] and host == self.variables["groups"]["controller"][-1]
        try:
            names |= {host: self._ask(name=True)["name"]} if naming.can_ask(host) else {}
        except AnsibleConnectionFailure:
            # One that is a server may be about to be made again.
            if changes_clouds and not names and not any(naming.is_server(cluster, h) for h in cluster.controllers):
                raise
        naming.check_controller(cluster, host, names.get(host, ""))
        run.put("run", "names", names)
        is_new = len(names) == len(cluster.controllers) and not any(names.values())
        if (
            changes_clouds
            and is_new
            and not run.get("shared", "restoring")
            and not run.get("run", "scope")["cloudless"]
        ):
            naming.check_namesakes(cluster)

    def stand(self) -> None:
        """Asks one of two controllers. The run is led by the one in control, or else by the best that answers."""
        if run.get("run", "unborn", False):
            return
        standings = run.get("run", "standings", {})
        with contextlib.suppress(AnsibleConnectionFailure):  # which the plan's question to it reports
            if standing := self._ask(stand=True)["standing"]:
                standings[self._task.delegate_to] = standing
            else:
                run.put("run", "hung", [*run.get("run", "hung", []), self._task.delegate_to])
        if len(run.get("run", "hung", [])) > 1:
            raise Failed("The controllers' share does not answer either of them. Bring its server back.")
        run.put("run", "standings", standings)
        ranks = {host: (not s["active"], not s["built"], s["behind"]) for host, s in standings.items()}
        run.put("shared", "lead", lead := min(ranks, key=ranks.__getitem__, default=run.get("shared", "lead")))
        run.put("shared", "other_controllers", [host for host in standings if host != lead])

    def share(self) -> None:
        leads = self.variables["inventory_hostname"] == run.get("shared", "lead")
        if leads:
            run.put("run", "mark", secrets.token_hex(8))
        self._ask(share={"folder": STATE_PATH, "leads": leads, "mark": run.get("run", "mark", None)})
        if self.changes:
            run.doubt(self.variables["inventory_hostname"])

    def follow(self) -> None:
        """Whatever the run's limit, or it would miss the change. One that has missed others needs a run of its own."""
        host = self._task.delegate_to
        standing = run.get("run", "standings")[host]
        in_run = host in self.variables["ansible_play_hosts"] and run.get("facts", host, None)
        if in_run or (standing["built"] and not standing["behind"] and not run.get("facts", host, None)):
            self._ask(follow=run.get("run", "installed", None))

    def open(self) -> None:
        if run.get("run", "unborn", False):
            return
        mine = heartbeat.this_run() if self.options["exclusive"] and not self.check else None
        answer = self._ask(open=mine and {"run": mine, "ended": None})
        if (lab := run.get("run", "lab")) and answer["lab"] != lab:
            raise Failed("A lab is up for this inventory, yet this is not its controller. Is the connection set by -e?")
        if answer["holder"] and heartbeat.has_ended(answer["holder"]):
            answer = self._ask(open={"run": mine, "ended": answer["holder"]["token"]})
        if other := answer["holder"]:
            raise Failed(f"{other['who']} has been changing this cluster since {other['since']}. Wait for that run.")
        if mine:
            run.put("run", "token", mine["token"])
            heartbeat.start(mine, self._low_level_execute_command)
        planning.opened(answer)
        run.put("run", "former_cloud_pools", run.get("run", "cloud_pools"))

    def _decide(self, seen: Result, held: Iterable[str] = ()) -> Transition:
        # The last good files are what the daemon has, unless someone has added to them by hand.
        on_disk, good = _parsed(seen["on_disk"]), _parsed(seen["good"])
        current = replace(
            on_disk, nodes={**on_disk.nodes}, partitions={**on_disk.partitions}, spelling={**on_disk.spelling}
        )
        current.nodes |= good.nodes
        current.partitions |= good.partitions
        current.spelling |= good.spelling
        current.settings = good.settings or (current.settings if seen["live"] else [])
        if seen["live"]:
            current.nodes = {name: node for name, node in current.nodes.items() if name in seen["live"]["nodes"]}
            current.partitions = {n: p for n, p in current.partitions.items() if n in seen["live"]["partitions"]}
        elif seen["good"]:
            current = good
        evict = None if self.options["evict"] == "wait" else self.options["evict"]
        may_shrink = not self.variables.get("ansible_limit")
        rules = Rules(**run.get("shared", "rules"), may_shrink=may_shrink, evict=evict, held=set(held))
        return Transition(current, _parsed(run.get("shared", "slurm_files")), seen["live"], rules)

    def _look(self, held: Iterable[str] = ()) -> Transition:
        """Jobs are listed only when something is at stake."""
        change = self._decide(self._ask(observe=False), held)
        self.closing = bool(change.closing)
        losing = any(not partition.nodes for partition in change.wanted.partitions.values())
        at_stake = change.leaving or change.reshaped or change.closing or losing
        return self._decide(self._ask(observe=True), held) if at_stake and change.live else change

    def _take(self, steps: Iterable[Step], held: Iterable[str] = ()) -> Transition | None:
        """Takes those not yet taken, and looks again. None if there were none."""
        new = [step for step in steps if step.says not in self.taken]
        self.taken.update(step.says for step in new)
        self.changes += [step.says for step in new]
        if not new or self.check:
            return None
        seen = self._ask(steps=list(map(asdict, new)), observe=True)
        for failure in seen["failures"]:
            Display().warning(failure)
        return self._decide(seen, held)

    def _concerned(self, change: Transition) -> bool:
        if run.get("shared", "controller_in_run") or set(run.get("shared", "nodes_in_run")) - set(change.current.nodes):
            return True
        # Only the controller can have the nodes let in a new login node, or a host that has moved.
        known = self._ask(addresses=True)["addresses"]
        run.put("shared", "new_addresses", new := bool(known and set(run.get("run", "addresses")) - set(known)))
        return new

    def _require_whole_run(self, change: Transition) -> None:
        """Slurm sends its settings to every node, and these count on files that only a run brings to each."""
        had = {name for _, name, _ in change.current.settings}
        partial = run.get("run", "scope")["limited"] or run.get("run", "only_changed")
        if partial and not self.check and had and "JobContainerType" not in had:
            raise Failed(
                "An earlier Tigon built this cluster, and every host must change. Run site.yml, with no --limit."
            )

    def prepare(self) -> Result:
        change = self._look()
        self._require_whole_run(change)
        if not self._concerned(change):
            run.put("run", "apply", False)
            return {}
        report, people = forecast(change), run.get("run", "people", {})
        report |= people | {"refusals": [*people.get("refusals", ()), *report["refusals"]]}
        if lines := sentences(report):
            self.diffs.append({"prepared": "\n".join([*lines, ""])})
        if destination := self.variables.get("tigon_answer_file"):
            with open(destination, "w") as file:  # noqa: PTH123
                json.dump(report, file)
        if report["refusals"]:
            raise Failed("\n".join(report["refusals"]))
        if lines and change.current.settings:
            self._ask(try_=compose(run.get("shared", "slurm_files"), change))

        deadline = time.monotonic() + self.options["seconds"]
        while True:
            if after := self._take(change.preparations()):
                change = after
            elif self.check or change.frozen or not change.busy or time.monotonic() > deadline:
                break
            else:
                time.sleep(1)
                change = self._decide(self._ask(observe=True))
        held = change.leaving if change.frozen else change.leaving & change.busy.keys()
        run.put("run", "held", sorted(held))
        if change.rules.may_shrink:
            self._retire(held)
        if not self.check and (record := planning.record()) != run.get("run", "stored_record"):
            self._ask(record=record)
            run.put("run", "stored_record", record)
        return {"forecast": report}

    def _retire(self, held: set[str]) -> None:
        departures = planning.departures(held, self.options["forget"])
        reachable = [host for host in departures if host["address"]]
        unreached = self._ask(retire=reachable)["unreached"] if reachable and not self.check else {}
        for name, why in unreached.items():
            Display().warning(
                f"{name} has left, but does not answer, so it still holds the cluster's keys. Each run tries again. "
                f"If it is gone for good, add -e tigon_forget={name}. ({why})"
            )
        self.changes += [f"retire {host['name']}" for host in departures if host["name"] not in unreached]
        if cloud_nodes.forget_clients(run.source().cluster, held) or departures:
            planning.departed([host["name"] for host in departures], unreached)
            planning.plan(self._task.get_variable_manager(), self.check, replace_keys=True)

    def begin(self) -> None:
        run.put("run", "verdict", None)
        if not self.check and not run.get("shared", "restoring"):
            self._ask(companions="keep")

    def end(self) -> None:
        """After any other failure the copy stays, for the next run."""
        if self.check or not (verdict := run.get("run", "verdict", None)):
            return
        if verdict == "accepted":
            self._ask(companions="forget")
        else:
            # The hosts have new keys by now, which the former kits lack.
            self._ask(companions="put back", with_kits=not run.get("run", "new_keys", False))

    def _install(self, files: Mapping[str, str], change: Transition) -> Result:
        at_stake = bool(change.closing or change.leaving or change.reshaped)
        try:
            seen = self._ask(install=files, new_keys=run.get("run", "new_keys", False), observe=at_stake)
        except Failed:
            if not self.check and not run.get("run", "verdict", None):
                run.put("run", "verdict", "refused")
                try:
                    self._turn_back()
                except Failed as failure:
                    Display().warning(f"Nodes that were drained for the change may still be: {failure}")
            raise
        run.put("run", "verdict", "accepted")
        return seen

    def _turn_back(self) -> None:
        """Undoes what `prepare` did for the change, but for hosts and pools that have already lost their way in."""
        former, held = run.get("run", "former_cloud_pools"), run.get("run", "held", [])
        if run.get("run", "cloud_pools") != former:
            run.put("run", "cloud_pools", former)
            self._ask(record=planning.record())
        pools = run.source().cluster.site.pools
        intact = [*held, *(node for name, pool in former.items() if name in pools for node in expand(pool["nodes"]))]
        self.taken.clear()
        self._take(self._decide(self._ask(observe=False), held).reversals(intact), held)

    def apply(self) -> None:
        if not run.get("run", "apply", True):
            return
        held = run.get("run", "held", [])
        change, installed = self._look(held), None
        for _ in range(_MOST_ROUNDS):
            if after := self._take(change.completions(), held):
                change = after
                installed = None
                continue
            files = compose(run.get("shared", "slurm_files"), change.foreseen() if self.check else change)
            if files == installed:
                break
            before = len(self.changes)
            seen = self._install(files, change)
            run.put("run", "new_keys", False)
            run.put("run", "installed", installed := files)
            if self.check or len(self.changes) == before:
                break
            change = self._decide(seen, held)
        if not (self.check and self.changes):  # or every node would seem to have missed it
            run.put("shared", "slurm_conf_digest", hashlib.sha256(files["slurm.conf"].encode()).hexdigest())
        for note in (change.foreseen() if self.check else change).unfinished():
            Display().warning(note)

    def confirm(self) -> None:
        if self.check:
            return
        hosts = self.options["hosts"]
        faults = self._ask(await_=[list(map(short_name, hosts)), self.options["seconds"]])["faults"]
        record = planning.record(built=[host for host in hosts if short_name(host) not in faults])
        if record != run.get("run", "stored_record"):
            self._ask(record=record)
        if faults:
            raise Failed("\n".join(["Slurm has not accepted these nodes:", *map(" is ".join, faults.items())]))
