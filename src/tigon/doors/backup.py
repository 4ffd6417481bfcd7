"""The control host's side of taking a backup, and of restoring one."""

import calendar
import json
import time
from pathlib import Path
from typing import Any

from ansible.utils.display import Display

from tigon.inventory import backups
from tigon.inventory.store import Store, private_folder, write_private
from tigon.lab import stand_in
from tigon.programs import Failed

from . import keys, run
from .actions import Door, Result

_STEPS = ["save_state", "save_accounting", "write", "note"]
_STEPS += ["read", "look", "make_room", "renew_share", "count", "put_state"]
_OPTIONS = {
    "step": {"choices": _STEPS, "required": True},
    "path": {"type": "path"},
    "of": {"choices": ["state", "accounting"]},
}


class Backup(Door):
    _supports_check_mode = False

    def act(self, variables: Result) -> Result:
        self.variables, self.options = variables, self.validate_argument_spec(_OPTIONS)[1]
        self.name, self.parts = run.get("shared", "cluster"), run.folder() / "backup"
        self.parts.mkdir(exist_ok=True)
        return getattr(self, self.options["step"])() or {"changed": False}

    def _ask(self, **asked: Any) -> Result:
        result: Result = self._execute_module(module_args={"asked": json.dumps(asked)}, task_vars=self.variables)
        if result.get("failed"):
            raise Failed(str(result.get("msg")) + str(result.get("module_stderr", "")))
        return result

    def _store(self) -> Store:
        return keys.store_for(run.source(), self._task.get_variable_manager())[0]

    def _remote(self, name: str) -> str:
        """In a folder that only the user whom Ansible connects as can enter, and that goes with the task."""
        return f"{self._connection._shell.tmpdir or self._make_tmp_path()}{name}"

    def _fetch(self, what: str, name: str) -> None:
        self._ask(do=what, path=(remote := self._remote(name)))
        self._connection.fetch_file(remote, str(self.parts / name))

    def save_state(self) -> None:
        if not run.get("run", "held_keys")["slurm_key_ids"]:
            raise Failed("This cluster has not been built yet. Run site.yml.")
        keys.chosen(self._store(), replace=False)  # or the backup would hold the wrong secrets
        self._fetch("save_state", backups.STATE)

    def save_accounting(self) -> None:
        self._fetch("save_accounting", backups.ACCOUNTING)

    def write(self) -> Result:
        store = self._store()
        folder = Path(self.options["path"] or store.folder / "backups").absolute()
        private_folder(folder)
        folder.mkdir(0o700, parents=True, exist_ok=True)
        parts = {name: self.parts / name for name in (backups.STATE, backups.ACCOUNTING)}
        parts |= {name: store.folder / name for name in backups.STORED if (store.folder / name).exists()}
        path = folder / f"{self.name}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}.tar"
        backups.write(path, self.name, parts)
        backups.unpack(path, self.name, self.parts)
        return {"changed": True, "path": str(path)}

    def note(self) -> None:
        self._ask(do="note")

    def read(self) -> Result:
        """The secrets beside the inventory are newer than any backup's, so they are only ever filled in."""
        if not self.options["path"]:
            raise Failed("Name the backup: -e tigon_backup=FILE")
        stand_in.lab_for_run(run.source())
        manifest, store = backups.unpack(Path(self.options["path"]), self.name, self.parts), self._store()
        lacking = [n for n in backups.STORED if (self.parts / n).exists() and not (store.folder / n).exists()]
        for name in lacking:
            write_private(store.folder / name, (self.parts / name).read_bytes().decode(errors="surrogateescape"))
        run.put("run", "restored_dump", str(self.parts / backups.ACCOUNTING))
        run.put("shared", "restoring", True)
        # The state may be hours older than the file.
        run.put("run", "since", calendar.timegm(time.strptime(manifest["taken"], backups.TIME)) - 86_400)
        return {"changed": bool(lacking), "taken": manifest["taken"]}

    def look(self) -> Result:
        return {"changed": False, "there": self._ask(do=f"has_{self.options['of']}")["answer"]}

    def make_room(self) -> Result:
        run.put("run", "overwrite", True)
        run.doubt(self._task.delegate_to)
        return {"changed": self._ask(do="set_accounting_aside")["answer"]}

    def count(self) -> None:
        run.put("run", "last_job", self._ask(do="last_job", cluster=self.name, since=run.get("run", "since"))["answer"])

    def renew_share(self) -> None:
        self._ask(do="renew_share")

    def put_state(self) -> Result:
        if self._ask(do="has_state")["answer"] and not run.get("run", "overwrite", False):
            Display().warning("The controller has jobs' state of its own, which stays.")
            return {"changed": False}
        remote = self._transfer_file(str(self.parts / backups.STATE), self._remote(backups.STATE))
        self._ask(do="restore_state", path=remote, last=run.get("run", "last_job"))
        return {"changed": True}
