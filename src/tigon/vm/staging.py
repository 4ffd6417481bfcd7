"""Files into and out of a black box."""

import contextlib
import os
import shutil
import tarfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from tigon.base.errors import Failed
from tigon.base.programs import say

from .link import Link, printable

WORK, OUT = "/job", "/job/out"
_LONGEST_HEADER = 2**20


def _as_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def stage_in(link: Link, paths: Sequence[Path]) -> None:
    """A link beneath a folder goes as a link, so it brings nothing else with it."""
    said: list[bytes] = []

    def keep(data: bytes) -> None:
        said[:] = [*said, data][-4:]

    unpack = f"rm -rf {OUT}; mkdir -p {OUT}" + (f" && tar -xmf - -C {WORK}" if paths else "")
    process: Any = link.spawn(["sh", "-c", unpack], [keep, keep])
    if paths:
        with contextlib.suppress(BrokenPipeError), tarfile.open(fileobj=process, mode="w|", bufsize=2**17) as tar:
            for path in paths:
                tar.add(path.resolve(), path.name, filter=_as_root)
    process.close()
    process.ended.wait()
    if process.status != 0:
        raise Failed(f"the files did not get into the VM: {printable(b''.join(said))[-500:] or 'it stopped'}")


def stage_out(link: Link, folder: Path) -> None:
    ours, theirs = os.pipe()
    sink, turn = os.fdopen(theirs, "wb"), threading.Lock()

    def end() -> None:
        with turn, contextlib.suppress(OSError):
            sink.close()

    with os.fdopen(ours, "rb") as stream:
        command = ["tar", "-cf", "-", "--hard-dereference", "-C", OUT, "."]
        plain = f"if tar --version 2>&1 | grep -q GNU; then {' '.join(command)}; else tar -cf - -C {OUT} .; fi"
        process = link.spawn(["sh", "-c", plain], [sink.write, len], end)
        process.close()
        left_out = unpack(stream, folder)
        while stream.read(2**16):
            pass
    if left_out:
        say(f"tigon: only files and folders come out of a VM. Left out: {printable(' '.join(left_out))[:500]}")
    if process.status not in (0, 1):  # 1: a file changed while it was read
        raise Failed(f"{OUT} could not be read in the VM")


class _Member(tarfile.TarInfo):
    """tarfile reads an extended header whole, however long the guest says that it is."""

    @classmethod
    def frombuf(cls, buf: Any, encoding: str, errors: str) -> Any:
        member = super().frombuf(buf, encoding, errors)
        if not member.isreg() and member.size > _LONGEST_HEADER:
            raise tarfile.ReadError("a header is too long")
        return member


def unpack(stream: IO[bytes], folder: Path) -> list[str]:
    """Follows no link and writes to no file that is there, so nothing lands outside the folder."""
    left_out: list[str] = []
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with tarfile.open(fileobj=stream, mode="r|", tarinfo=_Member) as tar:
            while member := tar.next():
                tar.members.clear()  # type: ignore[attr-defined]
                parts = [part for part in member.name.split("/") if part not in ("", ".")]
                if ".." in parts or member.name.startswith("/") or not (member.isdir() or (member.isreg() and parts)):
                    if len(left_out) < 20:
                        left_out.append(member.name)
                    continue
                with _opened(folder, parts if member.isdir() else parts[:-1]) as parent:
                    if content := tar.extractfile(member):
                        _write(parent, parts[-1], content, 0o777 if member.mode & 0o100 else 0o666)
    except (tarfile.TarError, ValueError, RecursionError) as error:
        raise Failed(f"what came out of the VM is no archive: {printable(str(error))}") from None
    except OSError as error:
        raise Failed(f"the VM's files cannot be written to {folder}: {printable(str(error))}") from None
    return left_out


@contextlib.contextmanager
def _opened(folder: Path, parts: Sequence[str]) -> Iterator[int]:
    descriptor = os.open(folder, os.O_DIRECTORY)
    try:
        for part in parts:
            with contextlib.suppress(FileExistsError):
                os.mkdir(part, dir_fd=descriptor)
            descriptor, above = os.open(part, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=descriptor), descriptor
            os.close(above)
        yield descriptor
    finally:
        os.close(descriptor)


def _write(parent: int, name: str, content: IO[bytes], mode: int) -> None:
    draft = f"{name[:48]}.{os.urandom(6).hex()}.incomplete"  # in plain sight, should the job be killed meanwhile
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=parent), "wb") as file:
            shutil.copyfileobj(content, file)
        os.rename(draft, name, src_dir_fd=parent, dst_dir_fd=parent)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=parent)
