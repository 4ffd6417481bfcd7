"""The control host's side of Tigon's modules."""

import contextlib
import hashlib
import io
import json
import tempfile
from pathlib import Path
from typing import Any

from ansible.utils.display import Display

from tigon.base.errors import Failed
from tigon.base.root import as_root
from tigon.host import calls, ensure
from tigon.images import guests, netboot
from tigon.images.build import build
from tigon.images.updates import Names
from tigon.inventory.read import plain
from tigon.supply import conda
from tigon.supply.debian import Supply

from . import images, keys, planning, request, run
from .action import Action, Result, shown_diff

SYSTEMS = {"debian13": "Debian 13"}


class Plan(Action):
    _requires_connection = False

    def act(self) -> Result:
        steps = {"type": "str", "choices": ["check", "admit", "reach", "plan", "rotate"], "required": True}
        flag = {"type": "bool", "default": False}
        spec: dict[str, Any] = {"step": steps, "replace_keys": flag, "only_changed": flag}
        spec["keys"] = {"choices": ["add", "switch", "drop", "end"]}
        spec["without"] = {"type": "list", "elements": "str", "default": []}
        _, options = self.validate_argument_spec(spec)
        manager, check_mode = self._task.get_variable_manager(), self._task.check_mode
        match options["step"]:
            case "check":
                every_task = (
                    list(self.variables["ansible_run_tags"]) == ["all"] and not self.variables["ansible_skip_tags"]
                )
                result = planning.check(manager, every_task and not self.variables.get("ansible_limit"), check_mode)
            case "admit":
                scope = {
                    "limited": bool(self.variables.get("ansible_limit")),
                    "cloudless": "cloud" in self.variables["ansible_skip_tags"],
                }
                result = planning.admit(manager, check_mode, options["only_changed"], scope)
            case "reach":
                result = planning.reach(manager, check_mode)
            case "rotate":
                result = planning.rotate(manager, options["keys"], options["without"], check_mode)
            case _:
                result = planning.plan(manager, check_mode, options["replace_keys"])
        for note in result.pop("notes", ()):
            Display().warning(note)
        return result


class _Progress(io.StringIO):
    def write(self, text: str) -> int:
        if text.strip():
            Display().display(text)
        return len(text)


class Image(Action):
    _requires_connection = False

    def act(self) -> Result:
        several = {"type": "list", "elements": "str"}
        spec = {"disk": {"type": "bool", "default": True}, "vms": several, "netboot": several}
        _, options = self.validate_argument_spec(spec)
        store = keys.store_for(run.source(), self._task.get_variable_manager())[0]
        names = Names(store, asks=run.get("run", "takes_updates"), writes=not self._task.check_mode)
        if options["vms"] is not None:
            return self._vms(options["vms"], names)
        if options["netboot"] is not None:
            return self._netboot(options["netboot"], names)
        recipe = images.node_image(names)
        for note in names.notes:
            Display().warning(note)
        if self._task.check_mode:
            return build(recipe, options["disk"], check=True)
        with contextlib.redirect_stderr(_Progress()):
            result = as_root(build, recipe=recipe, with_disk=options["disk"])
        names.note_node(recipe)
        return result

    def _netboot(self, wanted: list[str], names: Names) -> Result:
        """A former image cannot be built again, but may still be in the cache."""
        recipe, changed = run.get("shared", "image"), False
        if self._task.check_mode or not wanted:
            return {"changed": recipe["net"]["name"] in wanted, "files": {}}
        if recipe["net"]["name"] in wanted:
            with contextlib.redirect_stderr(_Progress()):
                changed = as_root(netboot.build, recipe=recipe)["changed"]
            names.note_node(recipe)
        return {"changed": changed, "files": as_root(netboot.in_cache, names=wanted)}

    def _vms(self, wanted: list[str], names: Names) -> Result:
        recipes = {each["id"]: each for each in run.get("run", "vm_images").values() if each["id"] in wanted}
        if self._task.check_mode:
            return {"changed": bool(recipes), "files": {}}
        with contextlib.redirect_stderr(_Progress()):
            built = {name: as_root(guests.build, recipe=each) for name, each in recipes.items() if "file" not in each}
        for name in built:
            names.note_guest(recipes[name])
        files = {name: built.get(name, each)["file"] for name, each in recipes.items()}
        return {"changed": any(each["changed"] for each in built.values()), "files": files}


class Facts(Action):
    def act(self) -> Result:
        host = self.variables["inventory_hostname"]
        if self.validate_argument_spec({"forget_unused": {"type": "bool"}})[1]["forget_unused"]:
            return self._forget_unused(host)
        if host in run.get("run", "hung", []):
            raise Failed(f"The controllers' share does not answer {host}, which is left as it is.")
        survey = self.on_host(calls.survey)
        facts = survey["facts"]
        if (lab := run.get("run", "lab")) and facts["lab"] != lab:
            raise Failed(f"A lab is up for this inventory, yet this is not its {host}. Is the connection set by -e?")
        if facts["system"] not in SYSTEMS:
            raise Failed(f"{host} runs {facts['system_name']}. Tigon builds on {', '.join(SYSTEMS.values())}.")
        if facts["gpu_error"]:
            Display().warning(f"nvidia-smi failed on {host}: {facts['gpu_error']}")
        password = self._connection_option("password") or self._play_context.password
        user = self._connection_option("remote_user")
        run.put("facts", host, facts | {"has_password": bool(password), "remote_user": user})
        run.put("progress", host, {"holding": survey["holding"], "touched": [], "unused": survey["records"]})
        return {"changed": False}

    def _connection_option(self, name: str) -> Any:
        return self._connection.get_option(name) if self._connection.has_option(name) else None

    def _forget_unused(self, host: str) -> Result:
        """Or `tigon status` would go on asking for a daemon that the inventory no longer gives this host."""
        partial = self.variables.get("ansible_limit") or self.variables["ansible_skip_tags"] or self._task.check_mode
        unused = run.get("progress", host).get("unused")
        if unused and not partial and list(self.variables["ansible_run_tags"]) == ["all"]:
            self.on_host(ensure.forget, unused)
        return {"changed": False}


class Ensure(Action):
    def act(self) -> Result:
        host, image = self._task.delegate_to or self.variables["inventory_hostname"], self.variables.get("tigon_image")
        software = {"through": "control"} | plain(image["software"]) if image else run.get("shared", "software")
        if software is run.MISSING:
            raise Failed("There is no plan. Begin the playbook by importing playbooks/plan.yml.")
        _, options = self.validate_argument_spec(request.OPTIONS)
        wanted = request.build(plain(options), software["through"], self._read_file)
        if pool := self.variables.get("tigon_kit"):
            request.add_to_kit(pool, self._task.get_path(), wanted)
            return {"changed": False}
        digest = hashlib.sha256(json.dumps(wanted, sort_keys=True).encode()).hexdigest()
        progress = run.get("progress", host, {"holding": [], "touched": []})
        name = hashlib.sha256(self._task.get_name().encode()).hexdigest()[:16]
        if name in progress.get("unused", ()):
            progress["unused"].remove(name)
            run.put("progress", host, progress)
        if digest in progress["holding"] and not request.depends_on(wanted, progress["touched"]):
            return {"changed": False}

        def converge(sent: Result) -> Result:
            return self.on_host(calls.converge, wanted, name, digest, progress["touched"], self._task.check_mode, sent)

        if needs := (done := converge({})).get("needs"):
            done = converge(self._deliver(needs, software, image.get("lists_since", 0) if image else 0))
        run.put("progress", host, progress | {"touched": done["touched"]})
        result = {"changed": bool(done["changes"]), "changes": done["changes"]}
        if self._task.diff:
            result["diff"] = shown_diff(done["diffs"], done["changes"])
        return result if done["error"] is None else result | {"failed": True, "msg": done["error"]}

    def _read_file(self, name: str) -> bytes:
        return Path(self._find_needle("files", name)).read_bytes()

    def _deliver(self, needs: Result, software: Result, since: float) -> dict[str, str]:
        archives = {
            each["prefix"]: conda.bundle(each["spec"], each["prefix"], needs["machine"]) for each in needs["bundles"]
        }
        with tempfile.TemporaryDirectory(dir=run.folder().parent) as folder:
            if needs["packages"]:
                supply, archives["packages"] = Supply.of(software, needs["machine"]), Path(folder, "debs")
                supply.pack(needs["packages"], needs["dpkg_status"], archives["packages"], since)
                if supply.offline:
                    Display().warning(f"Packages come from the cache, and may lack security updates. {supply.offline}")
            remote = self._connection._shell.tmpdir or self._make_tmp_path()
            return {
                key: self._transfer_file(str(path), f"{remote}{at}.tar")
                for at, (key, path) in enumerate(archives.items())
            }
