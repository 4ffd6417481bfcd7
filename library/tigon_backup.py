#!/usr/bin/python
DOCUMENTATION = """
module: tigon_backup
short_description: Take a backup of a running cluster, or restore one
description:
  - Each step runs once, delegated to the controller or the database's host. All but V(admit), V(recipients)
    and V(schedule) are skipped in check mode.
options:
  step:
    description:
      - V(admit) stops a run that would make a controller with no operator's key. V(recipients) finds the keys to
        encrypt to, or stops the run. V(schedule) gives a controller's timer its settings.
      - V(save_state) and then V(save_accounting) fetch the parts, V(write) makes and checks the file, and V(note)
        tells the controller.
      - V(read) refuses a damaged file, and puts back the secrets and facts that the inventory lacks.
      - V(look) says whether the host has what O(of) names. V(make_room) moves the present accounting aside, and lets
        V(put_state) do the same to the controller's state.
      - V(history) asks a database that is there which of the backup's jobs have run, and keeps their records. V(mend)
        puts those back, and V(held) lists the jobs that were held.
      - V(renew_share) makes the folders that the controllers' share has lost.
      - V(count) reads the database's last job, and V(put_state) gives an empty controller the backup's jobs.
    type: str
    choices: [admit, recipients, schedule, save_state, save_accounting, write, note, read, look, history,
      make_room, renew_share, count, put_state, held, mend]
    required: true
  path:
    description: For V(write) the folder, and for V(read) the file, on the control host.
    type: path
  key:
    description: For V(read), a private key's file. Unless given, those that SSH would use are tried.
    type: path
  of:
    description: For V(look).
    type: str
    choices: [state, accounting]
author: Tigon
"""

EXAMPLES = """
- name: The backup is whole
  tigon_backup:
    step: read
    path: spartan-20261224T020000Z.tar.age
  run_once: true
"""

RETURN = """
path: {description: The new file., type: str, returned: for write}
taken: {description: When it was taken., type: str, returned: for read}
settings: {description: For the timer., type: dict, returned: for schedule}
lines: {description: The jobs that were held., type: list, returned: for held}
there: {description: Whether the host has it., type: bool, returned: for look}
"""

import json
import os
import time
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.tigon.host.work import Failure
from ansible.module_utils.tigon.slurm import backup_folder, backup_keys, job_history, pair, restored_jobs, snapshot

_DAY = 86_400


def serve(do: str, path: str = "", last: int = 0, cluster: str = "", since: int = 0, history: Any = None) -> Any:
    match do:
        case "operator_keys":
            return backup_keys.of_operators()
        case "save_state" | "save_accounting":
            os.umask(0o077)
            with Path(path).open("wb") as file:
                save = snapshot.save_state if do == "save_state" else snapshot.save_accounting
                save(backup_folder.Sparing(file, Path(path).parent))
            os.chown(path, Path(path).parent.stat().st_uid, -1)  # for the user who fetches it
        case "note":
            snapshot.note_backup(time.time())
        case "has_state":
            return snapshot.has_state()
        case "has_accounting":
            return snapshot.has_accounting()
        case "set_accounting_aside":
            return snapshot.set_accounting_aside()
        case "last_job":
            return snapshot.last_job(cluster, since - _DAY)
        case "history":
            jobs = job_history.history(cluster, since)
            job_history.keep(cluster, since)
            return {"jobs": jobs, "last": snapshot.last_job(cluster, since - _DAY)}
        case "held":
            snapshot.await_database()
            return restored_jobs.report(since)
        case "mend":
            return job_history.mend(cluster)
        case "renew_share":
            pair.renew(with_records=False)
        case "restore_state":
            snapshot.restore_state(Path(path), last, history)
    return None


def main() -> None:
    module = AnsibleModule({"asked": {"type": "str"}}, supports_check_mode=True)
    try:
        module.exit_json(answer=serve(**json.loads(module.params["asked"])))
    except (Failure, OSError) as error:
        module.fail_json(msg=str(error))


if __name__ == "__main__":
    main()
