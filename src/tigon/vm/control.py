"""A VM's own socket, by which its owner lists, enters and saves it."""

import contextlib
import os
import socket
import threading
from pathlib import Path
from typing import Any

from tigon.base.problems import BadInput
from tigon.base.programs import shell_script

from .drafts import Draft, Record
from .guest import identity
from .machine import Machine
from .saving import Save
from .service import Line

_SSHD = shell_script(__package__, "sshd.sh")
_STALLED = 60  # a login that reads nothing would hold up the job's output


class Control:
    def __init__(self, folder: Path, machine: Machine, job: int, about: dict[str, Any]) -> None:
        self.machine, self.job, self.about, self.saving = machine, job, about, threading.Lock()
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(folder / "control"))
        self._listener.listen()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        while True:
            threading.Thread(target=self._serve, args=(self._listener.accept()[0],), daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        with connection:
            Line(connection).serve(self._handle)

    def _handle(self, line: Line, request: dict[str, Any]) -> None:
        match request["do"]:
            case "describe":
                line.send(**self.about, private_mib=_private_mib(self.machine.pid))
            case "save":
                path, about = Path(request["path"]), self.about
                record = Record(path.stem, request["replace"], self.job, about["node"], about["image"])
                save = Save(self.machine, Draft.of(path, request.get("token") or os.urandom(4).hex()), record)
                with self.saving:
                    name = save.finish()
                line.send(path=str(path.with_stem(name)))
            case "ssh":
                if self.machine.link.run("command -v sshd")[0]:
                    raise BadInput("The VM's image has no sshd.")
                line.send(ready=True)
                self._log_in(line.connection, request["key"])
            case other:
                raise BadInput(f"A VM cannot {other}.")

    def _log_in(self, connection: socket.socket, key: str) -> None:
        def hang_up() -> None:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

        connection.settimeout(_STALLED)
        sshd = self.machine.link.spawn(
            ["sh", "-c", _SSHD, "sh", key, identity.OWN, identity.HOST_KEY], [connection.sendall, len], hang_up
        )
        with contextlib.suppress(OSError):
            while not sshd.ended.is_set():
                with contextlib.suppress(TimeoutError):
                    if not sshd.write(connection.recv(2**16)):
                        break
        sshd.close()


def _private_mib(pid: int) -> int:
    """What QEMU holds for this VM alone. A template's memory is shared, and is not counted."""
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return sum(int(fields.get(name, "0").split()[0]) for name in ("RssAnon", "RssShmem", "HugetlbPages")) // 1024
