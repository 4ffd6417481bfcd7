DOCUMENTATION = """
name: tigon_chroot
short_description: Run tasks in the root tree of an image
description:
  - Each command runs in namespaces of its own, so nothing that it starts or mounts outlives it. It needs root.
extends_documentation_fragment:
  - connection_pipelining
options:
  remote_addr:
    description: The tree.
    vars:
      - name: ansible_host
author: Tigon
"""

import shlex
import subprocess
from pathlib import Path
from typing import IO, Any

from ansible.errors import AnsibleError
from ansible.plugins.connection import ConnectionBase

from tigon.images.chroot import inside


class Connection(ConnectionBase):
    transport = "tigon_chroot"
    has_pipelining = True

    def _connect(self) -> "Connection":
        self._connected = True
        return self

    def _run(self, script: str, **streams: Any) -> subprocess.CompletedProcess[bytes]:
        command = inside(self.get_option("remote_addr"), ["sh", "-c", script])
        return subprocess.run(command, **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams})

    def exec_command(self, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> tuple[int, bytes, bytes]:
        done = self._run(cmd, input=in_data or b"")
        return done.returncode, done.stdout, done.stderr

    def _copy(self, script: str, **streams: IO[bytes]) -> None:
        """From inside the tree, where a link cannot lead out of it."""
        if (done := self._run(script, **streams)).returncode:
            raise AnsibleError(done.stderr.decode(errors="replace"))

    def put_file(self, in_path: str, out_path: str) -> None:
        with Path(in_path).open("rb") as file:
            self._copy(f"cat > {shlex.quote(out_path)}", stdin=file)

    def fetch_file(self, in_path: str, out_path: str) -> None:
        with Path(out_path).open("wb") as file:
            self._copy(f"cat {shlex.quote(in_path)}", stdout=file)

    def close(self) -> None:
        self._connected = False
