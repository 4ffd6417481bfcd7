"""The control host's side of upgrading Slurm on one host."""

import tempfile
from pathlib import Path

from ansible.utils.display import Display

from tigon.slurm import upgrade
from tigon.supply.debian import Supply

from . import run
from .action import Action, Result


class Upgrade(Action):
    def act(self) -> Result:
        options = self.validate_argument_spec({"daemons": {"type": "list", "elements": "str", "required": True}})[1]
        software = run.get("shared", "software")
        sent = None
        with tempfile.TemporaryDirectory(dir=run.folder().parent) as folder:
            if software["through"] == "control":
                host = self.on_host(upgrade.look)
                supply = Supply.of(software, host["machine"])
                # The lists are fetched once in a run, so that every host gets the same version.
                since = run.get("run", "began")
                files = supply.pack(host["packages"], host["dpkg_status"], archive := Path(folder, "debs"), since)
                if self._task.check_mode:
                    return {"changed": bool(files), "changes": [f"install {file}" for file in files]}
                remote = self._connection._shell.tmpdir or self._make_tmp_path()
                sent = self._transfer_file(str(archive), f"{remote}debs.tar") if files else ""
            elif self._task.check_mode:
                return {"skipped": True, "msg": "What a host would fetch for itself cannot be foreseen."}
            result = self.on_host(upgrade.take_up, sent, run.get("shared", "repository_files"), options["daemons"])
        if result["waits"]:
            Display().warning(f"{self.variables['inventory_hostname']} {result['waits']}")
        return {"changed": bool(result["changes"]), "changes": result["changes"]}
