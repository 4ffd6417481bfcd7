#!/usr/bin/python
DOCUMENTATION = """
module: tigon_ensure
short_description: Bring packages, users, files, mounts and daemons to a state, in one call
description:
  - The parts are done in the order of the options below.
  - A daemon restarts only when the files that it watches differ from those that it last took up, in this run or
    in one that was cut short. If it does not start, the task fails with its log.
  - Every run and C(tigon status) ask each C(in_effect), which must change nothing.
    If it stays false, the task fails.
  - In check mode, a step whose package is not yet installed is reported as a change.
  - If C(tigon_facts) found that the same task still holds on the host, the host is not contacted.
options:
  packages:
    description: Debian's packages. The control host fetches them, unless C(cluster_software.through) is C(host).
    type: list
    elements: str
  replaces:
    description: Packages that may be removed to make way. If any other would be, the task fails.
    type: list
    elements: str
  bundles:
    description: Programs from conda-forge, which the control host fetches.
    type: list
    elements: dict
    suboptions:
      spec: {description: The package and its version., type: str, required: true}
      prefix: {description: The folder that it gets., type: str, required: true}
  users:
    description:
      - Every declared user, each with C(name), C(uid), C(gid), C(comment), C(home) and C(shell).
      - Anyone whom an earlier call named and this one does not is locked out, and keeps their uid.
    type: list
    elements: dict
  groups:
    description: Unix groups.
    type: list
    elements: dict
    suboptions:
      name: {description: Its name., type: str, required: true}
      gid: {description: Its id. Without one it is a system group., type: int}
      members: {description: Its members., type: list, elements: str}
      append: {description: Keep the other members that it has., type: bool}
  files:
    description: Files, links and folders. Missing parent folders are made.
    type: list
    elements: dict
    suboptions:
      path: {description: Where it is., type: str, required: true}
      state:
        description: V(block) keeps only Tigon's marked lines within a file.
        choices: [file, block, link, directory, absent]
        default: file
      content: {description: Its text., type: str}
      src: {description: A file of the role's to copy., type: str}
      secret: {description: The name of one of the cluster's secrets. It is never shown., type: str}
      target: {description: Where a link points., type: str}
      owner: {description: A name or id. Root unless given., type: str}
      group: {description: A name or id. Root unless given., type: str}
      mode: {description: In octal. 0644 for a file and 0755 for a folder unless given., type: str}
      validate: {description: "A command that must accept the new file, which is %s.", type: list, elements: str}
      first: {description: Put a new block at the top of the file., type: bool}
      once: {description: Leave a folder as it is if it exists., type: bool}
      owned:
        description:
          - For a user's or a project's folder, with O(files[].owner) and O(files[].group) as ids. No link is followed.
          - One that another user owns is taken back. Its mode and group are left to its owner, unless that is root.
        type: bool
      skeleton: {description: A folder on the host whose files a new folder begins with., type: str}
  prune:
    description: Patterns. Files that match and are not in O(files) are removed.
    type: list
    elements: str
  commands:
    description: Commands that run when files have changed, or when what they do is not in effect.
    type: list
    elements: dict
    suboptions:
      name: {description: A name that no other command or daemon on the host has., type: str, required: true}
      run: {description: The command., type: list, elements: str, required: true}
      after: {description: Patterns for the files., type: list, elements: str}
      in_effect:
        description: A check that fails while O(commands[].run) is needed. Its last line says why.
        type: list
        elements: str
  mounts:
    description: Every entry of /etc/fstab that is Tigon's, each with C(path) and C(source). Former ones are unmounted.
    type: list
    elements: dict
  services:
    description: systemd's units.
    type: list
    elements: dict
    suboptions:
      name: {description: The unit., type: str, required: true}
      state: {description: Now and at boot., choices: [started, stopped], default: started}
      restart_on: {description: Patterns for the files that need a restart., type: list, elements: str}
      reload_on: {description: Patterns for the files that need a reload., type: list, elements: str}
      reload: {description: The command that reloads it. systemctl's unless given., type: list, elements: str}
      fetches: {description: The C(path) and C(sha256) of a file that it is sent. Without it, it restarts., type: dict}
      ready: {description: A command that succeeds once it serves., type: list, elements: str}
      in_effect:
        description: A check that fails if it runs without doing its work. Its last line says why.
        type: list
        elements: str
      mend: {description: What is done then. A restart unless given., choices: [restart, reload]}
author: Tigon
"""

EXAMPLES = """
- name: The licence server runs
  tigon_ensure:
    packages: [licensed]
    files:
      - path: /etc/licensed.conf
        content: "{{ lookup('ansible.builtin.template', 'licensed.conf.j2') }}"
    services:
      - name: licensed
        restart_on: [/etc/licensed.conf]
"""

RETURN = """
changes:
  description: What changed, or would in check mode.
  type: list
  elements: str
  returned: when the host was contacted
"""
