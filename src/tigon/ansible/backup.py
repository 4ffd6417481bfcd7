"""The control host's side of taking a backup, and of restoring one."""

import json
from pathlib import Path

from ansible.utils.display import Display

from tigon.base.errors import Failed
from tigon.base.nodelist import short_name
from tigon.inventory import backup_files
from tigon.inventory.folders import private_folder, write_private
from tigon.inventory.store import Store
from tigon.lab import stand_in
from tigon.site.plan import backup
from tigon.slurm import backup_archive, backup_calls, job_history, pair, snapshot
from tigon.slurm.backup_keys import of_operators

from . import backup_keys, keys, run
from .action import Action, Result

_READING = ["admit", "recipients", "schedule"]
_STEPS = [*_READING, "save_state", "save_accounting", "write", "note"]
_STEPS += ["read", "look", "history", "make_room", "renew_share", "count", "put_state", "held", "mend"]
_OPTIONS = {
    "step": {"choices": _STEPS, "required": True},
    "path": {"type": "path"},
    "key": {"type": "path"},
    "of": {"choices": ["state", "accounting"]},
}
_VERSION = 1  # of the timer's settings


class Backup(Action):
    def act(self) -> Result:
        self.options = self.validate_argument_spec(_OPTIONS)[1]
        if self._task.check_mode and self.options["step"] not in _READING:
            return {"skipped": True, "msg": "This step has no check mode."}
        self.name, self.parts = run.get("shared", "cluster"), run.folder() / "backup"
        self.parts.mkdir(exist_ok=True)
        return getattr(self, self.options["step"])() or {"changed": False}

    def _store(self) -> Store:
        return keys.store_for(run.source(), self._task.get_variable_manager())[0]

    def _remote(self, name: str) -> str:
        """In a folder that only the user whom Ansible connects as can enter, and that goes with the task."""
        return f"{self._connection._shell.tmpdir or self._make_tmp_path()}{name}"

    def _fetch(self, name: str) -> None:
        self.on_host(backup_calls.save, name == backup_archive.STATE, remote := self._remote(name))
        self._connection.fetch_file(remote, str(self.parts / name))

    def _key_files(self) -> list[str | None]:
        """Those that the operator has named."""
        names = ("tigon_backup_key", "ansible_private_key_file", "ansible_ssh_private_key_file")
        own = self.variables["hostvars"][run.source().cluster.controller]
        return [self.options["key"], *(own.get(name) for name in names), self._play_context.private_key_file]

    def admit(self) -> None:
        if not run.get("run", "lab"):
            backup.require_recipients_for_servers(run.source().cluster)

    def recipients(self) -> None:
        source = run.source()
        logins = [] if source.cluster.site.backup.recipients else self.on_host(of_operators)
        held = run.get("run", "held_keys")["admin_public"]
        run.put("run", "recipients", backup_keys.recipients(source, self._store(), logins, held, self._key_files()))

    def schedule(self) -> Result:
        """What this controller's timer needs. The stored files go as a secret, so no diff shows them."""
        cluster, host, folder = run.source().cluster, self.variables["inventory_hostname"], self._store().folder
        stored = {name: folder / name for name in backup_archive.STORED if (folder / name).exists()}
        texts = {name: path.read_bytes().decode(errors="surrogateescape") for name, path in stored.items()}
        run.put("secret", "backup_stored", json.dumps({"version": _VERSION, "files": texts}))
        copy_to = backup.copy_host(cluster, host)
        if not copy_to:
            Display().warning(f"No other host has a disk for a copy of the backups. Fetch them from {host} yourself.")
        settings = cluster.site.backup.model_dump(include={"every", "keep"}) | {
            "version": _VERSION,
            "cluster": self.name,
            "recipients": run.get("run", "recipients"),
            "database": short_name(cluster.database) if cluster.database != host else None,
            "copy_to": copy_to and short_name(copy_to),
        }
        return {"changed": False, "settings": settings}

    def save_state(self) -> None:
        if not run.get("run", "held_keys")["slurm_key_ids"]:
            raise Failed("This cluster has not been built yet. Run site.yml.")
        keys.chosen(self._store(), replace=False)  # or the backup would hold the wrong secrets
        self._fetch(backup_archive.STATE)

    def save_accounting(self) -> None:
        self._fetch(backup_archive.ACCOUNTING)

    def write(self) -> Result:
        store = self._store()
        folder = Path(self.options["path"] or store.folder / "backups").absolute()
        private_folder(folder)
        folder.mkdir(0o700, parents=True, exist_ok=True)
        parts = {name: self.parts / name for name in (backup_archive.STATE, backup_archive.ACCOUNTING)}
        parts |= {name: store.folder / name for name in backup_archive.STORED if (store.folder / name).exists()}
        path = folder / backup_archive.file_name(self.name)
        backup_files.write(path, self.name, parts, run.get("run", "recipients"), self.parts)
        backup_keys.keep_lab_key(run.source(), path)
        return {"changed": True, "path": str(path)}

    def note(self) -> None:
        self.on_host(backup_calls.note)

    def read(self) -> Result:
        """The secrets beside the inventory are newer than any backup's, so they are only ever filled in."""
        if not self.options["path"]:
            raise Failed("Name the backup: -e tigon_backup=FILE")
        stand_in.lab_for_run(run.source())
        key_files = backup_keys.private_keys(run.source(), self._key_files())
        if self.options["key"] and not Path(self.options["key"]).is_file():
            raise Failed(f"tigon_backup_key: there is no file {self.options['key']}.")
        path, store = Path(self.options["path"]), self._store()
        manifest = backup_files.read(path, self.name, self.parts, key_files, backup_keys.ask_passphrase)
        try:
            run.put("run", "since", snapshot.saved_at(self.parts / backup_archive.STATE))
        except Failed as error:
            raise backup_archive.damaged(path, str(error).rstrip(".")) from None
        lacking = [n for n in backup_archive.STORED if (self.parts / n).exists() and not (store.folder / n).exists()]
        for name in lacking:
            write_private(store.folder / name, (self.parts / name).read_bytes().decode(errors="surrogateescape"))
        run.put("run", "restored_dump", str(self.parts / backup_archive.ACCOUNTING))
        run.put("shared", "restoring", True)
        return {"changed": bool(lacking), "taken": manifest["taken"]}

    def look(self) -> Result:
        there = self.on_host(snapshot.has_state if self.options["of"] == "state" else snapshot.has_accounting)
        return {"changed": False, "there": there}

    def history(self) -> None:
        """Before the database makes way for the backup's, since only it knows what has happened."""
        answer = self.on_host(backup_calls.history, self.name, run.get("run", "since"))
        run.put("run", "history", answer["jobs"])
        run.put("run", "last_job", answer["last"])

    def make_room(self) -> Result:
        run.put("run", "overwrite", True)
        run.doubt(self._task.delegate_to)
        return {"changed": self.on_host(snapshot.set_accounting_aside)}

    def count(self) -> None:
        last = self.on_host(backup_calls.last_job, self.name, run.get("run", "since"))
        run.put("run", "last_job", max(last, run.get("run", "last_job", 0)))

    def renew_share(self) -> None:
        self.on_host(pair.renew, with_records=False)

    def put_state(self) -> Result:
        if self.on_host(snapshot.has_state) and not run.get("run", "overwrite", False):
            Display().warning("The controller has jobs' state of its own, which stays.")
            return {"changed": False}
        remote = self._transfer_file(str(self.parts / backup_archive.STATE), self._remote(backup_archive.STATE))
        history = run.get("run", "history", None)
        self.on_host(backup_calls.restore_state, remote, run.get("run", "last_job"), history)
        return {"changed": True}

    def held(self) -> Result:
        return {"changed": False, "lines": self.on_host(backup_calls.held, run.get("run", "since"))}

    def mend(self) -> Result:
        return {"changed": self.on_host(job_history.mend, self.name)}
