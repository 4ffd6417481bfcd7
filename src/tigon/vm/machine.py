"""One running QEMU, which cannot outlive the process that started it."""

import contextlib
import os
import queue
import re
import resource
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tigon.base.errors import Failed

from . import qemu
from .copying import write_through
from .link import Link, printable
from .monitor import Monitor

# Slurm signals every process of a job. The guest must live on, so that its own processes can be told.
_TIED = ["/usr/bin/setpriv", "--pdeathsig=KILL", "/usr/bin/env", "--block-signal=HUP,INT,QUIT,TERM,USR1,USR2,ALRM,XCPU"]
_KEPT = 2**14


class Machine:
    """Make it in the main thread: its processes die with the thread that starts them."""

    def __init__(self, design: qemu.Design, backing: qemu.Backing, descriptors: Sequence[int] = ()) -> None:
        self.design, self.backing = design, backing
        self._processes: list[subprocess.Popen[bytes]] = []
        self._migrations: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._has_agent = backing.restores  # before that, UEFI opens and closes the agent's port
        self._said = {"console": b"", "log": b""}
        pairs = {name: socket.socketpair() for name in ("monitor", "console", "agent", "log")}
        theirs = {name: pair[1] for name, pair in pairs.items()}
        with contextlib.ExitStack() as handed, theirs.pop("log") as log:
            if design.sharing == "virtiofs":
                theirs |= {f"share{n}": self._serve(folder, log) for n, folder in enumerate(backing.shares)}
            sockets = {name: handed.enter_context(end).fileno() for name, end in theirs.items()}
            passed = [*sockets.values(), *descriptors, *filter(None, [backing.tap])]
            self._start(qemu.arguments(design, backing, sockets, descriptors), passed, log)
        self._listeners = [
            threading.Thread(target=self._keep, args=(name, pairs[name][0]), daemon=True) for name in self._said
        ]
        for listener in self._listeners:
            listener.start()
        self.monitor, self.link = Monitor(pairs["monitor"][0], self._hear), Link(pairs["agent"][0])

    @property
    def pid(self) -> int:
        return self._processes[-1].pid

    def _start(self, command: Sequence[str], descriptors: Sequence[int], log: socket.socket) -> None:
        self._processes.append(
            subprocess.Popen(
                [*_TIED, *command], pass_fds=descriptors, stdin=subprocess.DEVNULL, stdout=log.fileno(),
                stderr=subprocess.STDOUT,
                start_new_session=True, env={}, cwd="/", umask=0o077,
            )
        )  # fmt: skip

    @contextlib.contextmanager
    def _listening(self) -> Iterator[socket.socket]:
        own = Path(self.backing.disk[0].path).parent
        with tempfile.TemporaryDirectory(dir=own) as folder, socket.socket(socket.AF_UNIX) as listener:
            listener.bind(f"{folder}/s")
            listener.listen()
            yield listener

    def _serve(self, folder: str, log: socket.socket) -> socket.socket:
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]  # it keeps one open for each that the guest remembers
        with self._listening() as listener:
            (connection := socket.socket(socket.AF_UNIX)).connect(listener.getsockname())
            options = ["--sandbox=none", "--log-level=error", "--inode-file-handles=never", f"--rlimit-nofile={most}"]
            options += ["--migration-on-error=guest-error", f"--fd={listener.fileno()}", f"--shared-dir={folder}"]
            self._start(["/usr/libexec/virtiofsd", *options], [listener.fileno()], log)
        return connection

    def _keep(self, name: str, source: socket.socket) -> None:
        with source, contextlib.suppress(OSError):
            while data := source.recv(_KEPT):
                self._said[name] = (self._said[name] + data)[-_KEPT:]
                time.sleep(0.02)  # a console comes a byte at a time

    def _hear(self, event: str, data: dict[str, Any]) -> None:
        if event == "MIGRATION" and data["status"] in ("completed", "failed", "cancelled"):
            self._migrations.put(data["status"])
        elif event == "VSERPORT_CHANGE" and not data["open"] and self._has_agent:
            self._said["log"] += b"\nTigon's agent has ended in the guest.\n"
            self._processes[-1].kill()

    def _greet(self, cpus: Sequence[int]) -> None:
        self.monitor("qmp_capabilities")
        wanted = {"events": True, "x-ignore-shared": bool(self.backing.template)}
        listed = [{"capability": name, "state": state} for name, state in wanted.items()]
        self.monitor("migrate-set-capabilities", {"capabilities": listed})
        for vcpu in self.monitor("query-cpus-fast") if cpus else ():
            os.sched_setaffinity(vcpu["thread-id"], [cpus[vcpu["cpu-index"] % len(cpus)]])

    def boot(self, cpus: Sequence[int], seconds: float) -> dict[str, Any]:
        """Returns the agent's greeting."""
        self._greet(cpus)
        self.monitor("cont")
        greeting = self.link.answer(0, seconds)
        self._has_agent = True
        return greeting

    def restore(self, cpus: Sequence[int], state: Path) -> None:
        self._greet(cpus)
        self._migrate("migrate-incoming", transport="file", filename=str(state), offset=0)
        self._await_migration()
        self.monitor("cont")

    def save(self, state: Path) -> None:
        self.monitor("stop")
        self.monitor("migrate-set-parameters", {"max-bandwidth": 2**40})
        with self._listening() as listener:
            self._migrate("migrate", transport="socket", type="unix", path=listener.getsockname())
            listener.settimeout(60)
            with listener.accept()[0] as connection, connection.makefile("rb") as stream:
                write_through(stream, state)
        self._await_migration()

    def _migrate(self, command: str, **address: Any) -> None:
        self.monitor(command, {"channels": [{"channel-type": "main", "addr": address}]})

    def _await_migration(self) -> None:
        while not self.link.broken:
            with contextlib.suppress(queue.Empty):
                if self._migrations.get(timeout=0.2) == "completed":
                    return
                raise Failed(self.monitor("query-migrate").get("error-desc", "QEMU could not move its state"))
        raise Failed("QEMU has stopped")

    def close(self) -> None:
        for process in reversed(self._processes):
            process.kill()
        for process in self._processes:
            process.wait()

    def last_words(self) -> str:
        self.close()
        for listener in self._listeners:
            listener.join(5)
        parts = []
        for name, title in (("console", "The console's last lines"), ("log", "QEMU said")):
            text = printable(re.sub(rb"\x1b(\[[0-9;?=]*[A-Za-z]|c)", b"", self._said[name]))
            if lines := [f"  {line[:300]}" for line in text.splitlines() if line.strip()]:
                parts += [f"{title}:", *lines[-15:]]
        if self._processes[-1].returncode not in (0, -9):
            parts.append(f"QEMU ended with status {self._processes[-1].returncode}.")
        return "\n".join(parts or ["The console is empty."])
