#!/usr/bin/python
DOCUMENTATION = """
module: tigon_backup
short_description: Take a backup of a running cluster, or restore one
description:
  - Each step runs once, delegated to the controller or the database's host. It is skipped in check mode.
options:
  step:
    description:
      - V(save_state) and then V(save_accounting) fetch the parts, V(write) makes and checks the file, and V(note)
        tells the controller.
      - V(read) refuses a damaged file, and puts back the secrets and facts that the inventory lacks.
      - V(look) says whether the host has what O(of) names. V(make_room) moves the present accounting aside, and lets
        V(put_state) do the same to the controller's state.
      - V(renew_share) makes the folders that the controllers' share has lost.
      - V(count) reads the database's last job, and V(put_state) gives an empty controller the backup's jobs.
    type: str
    choices: [save_state, save_accounting, write, note, read, look, make_room, renew_share, count, put_state]
    required: true
  path:
    description: For V(write) the folder, and for V(read) the file, on the control host.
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
    path: spartan-20261224T020000Z.tar
  run_once: true
"""

RETURN = """
path: {description: The new file., type: str, returned: for write}
taken: {description: When it was taken., type: str, returned: for read}
there: {description: Whether the host has it., type: bool, returned: for look}
"""

import json
import os
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.tigon.host.work import Failure
from ansible.module_utils.tigon.slurm import pair, snapshot


def serve(do: str, path: str = "", last: int = 0, cluster: str = "", since: int = 0) -> Any:
    match do:
        case "save_state" | "save_accounting":
            os.umask(0o077)
            (snapshot.save_state if do == "save_state" else snapshot.save_accounting)(Path(path))
            os.chown(path, Path(path).parent.stat().st_uid, -1)  # for the user who fetches it
        case "note":
            snapshot.note_backup()
        case "has_state":
            return snapshot.has_state()
        case "has_accounting":
            return snapshot.has_accounting()
        case "set_accounting_aside":
            return snapshot.set_accounting_aside()
        case "last_job":
            return snapshot.last_job(cluster, since)
        case "renew_share":
            pair.renew(with_records=False)
        case "restore_state":
            snapshot.restore_state(Path(path), last)
    return None


def main() -> None:
    module = AnsibleModule({"asked": {"type": "str"}})
    try:
        module.exit_json(answer=serve(**json.loads(module.params["asked"])))
    except (Failure, OSError) as error:
        module.fail_json(msg=str(error))


if __name__ == "__main__":
    main()
