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
