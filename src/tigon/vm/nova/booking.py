"""The root service between Nova, which needs a job for a server, and that job, which lasts as long as the server."""

import contextlib
import fcntl
import pwd
import select
import time
import uuid
from collections.abc import Mapping
from typing import Any

from tigon.base.errors import Failed
from tigon.base.problems import BadInput
from tigon.base.programs import run
from tigon.slurm import server_jobs
from tigon.slurm.commands import SlurmError

from ..service import Line
from . import records
from .records import EDITING, HELD, Record, locked
from .settings import PROGRAM, Settings, job_options, load, login

_ASK_SECONDS = 3


def serve(line: Line, request: dict[str, Any]) -> None:
    server = str(uuid.UUID(request["id"]))
    if request["verb"] == "keep":
        _keep(line, server)
    elif line.peer().uid != pwd.getpwnam("nova").pw_uid:
        raise Failed("only Nova may ask for a server's job")
    else:
        with locked(server, HELD, fcntl.LOCK_SH):
            line.send(job=_book(line, load(), request | {"id": server}))
            line.receive()  # until Nova has done with the server, or has died


def _owner(settings: Settings, server: Mapping[str, Any]) -> pwd.struct_passwd:
    with contextlib.suppress(KeyError):
        if 1000 <= (user := pwd.getpwnam(login(settings, server))).pw_uid != 65534:
            return user
    raise BadInput(f"{server['user']} has no account on the cluster")


def _book(line: Line, settings: Settings, server: Mapping[str, Any]) -> int:
    size, deadline = [server["cpus"], server["memory"]], time.monotonic() + settings.wait_time
    if (record := records.find(server["id"])) and record.runs and record.size == size:
        return record.job
    user, options = _owner(settings, server), job_options(settings, server)
    while True:
        try:
            with locked(server["id"], EDITING):  # the job may start before sbatch has answered
                job = server_jobs.submit(user, options, f"#!/bin/sh\nexec {PROGRAM} keep {server['id']}\n")
                (record := Record(server["id"], job, user.pw_uid, size)).save()
            break
        except SlurmError as error:
            if not server_jobs.is_passing(error) or time.monotonic() > deadline:
                raise Failed(f"Slurm refused its job: {server_jobs.cause(error)}") from None
            line.send(waiting="Slurm does not answer")
            time.sleep(_ASK_SECONDS)
    try:
        _await_start(line, settings, record, deadline)
    except BaseException:
        with locked(record.server, EDITING):
            record.remove()  # so that the job ends at once, should it start after all
        with contextlib.suppress(SlurmError):
            server_jobs.cancel(user, job)
        raise
    return job


def _await_start(line: Line, settings: Settings, record: Record, deadline: float) -> None:
    asked = time.monotonic()
    while not ((now := records.find(record.server)) and now.job == record.job and now.runs):
        if select.select([line.connection], [], [], 0.2)[0]:
            raise Failed("Nova no longer wants the server")
        if time.monotonic() < asked + _ASK_SECONDS:
            continue
        state, why = server_jobs.state(record.job)
        asked = time.monotonic()
        if state == "ended":
            raise Failed(f"its Slurm job, {record.job}, ended before the server started ({why})")
        if state == "waiting" and asked > deadline:
            raise Failed(f"Slurm had no room on {settings.node} within {settings.wait_time} s ({why})")
        line.send(waiting=why)


def _keep(line: Line, server: str) -> None:
    """Answers a server's job when it is time to end. Whatever else the job sends asks the guest to shut down."""
    peer = line.peer()
    with locked(server, EDITING):
        if (record := records.find(server)) and (record.job, record.uid) == (peer.job, peer.uid):
            record.keeper = peer.pid
            record.save()
    while (record := records.find(server)) and record.keeper == peer.pid and not _released(record):
        if not select.select([line.connection], [], [], 0.5)[0]:
            continue
        if line.receive() is None:
            time.sleep(1)  # a process closes its files before it is gone
            with locked(server, EDITING):
                if not record.runs:
                    record.remove()
            return
        with contextlib.suppress(Failed):
            run(["virsh", "--connect=qemu:///system", "shutdown", server])
    line.send(over=True)


def _released(record: Record) -> bool:
    """Whether the server is off and Nova is not starting it. From then on, it needs a new job."""
    with contextlib.suppress(BlockingIOError), locked(record.server, HELD, fcntl.LOCK_EX | fcntl.LOCK_NB):
        now = records.find(record.server) or record
        if not record.cgroups(now.qemu):
            with locked(record.server, EDITING):
                record.remove()
            return True
    return False
