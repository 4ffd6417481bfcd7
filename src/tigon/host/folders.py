"""The folders of users and projects. Their parent may be open to everyone, so no link in it is ever followed."""

import contextlib
import os
import stat
import time
from pathlib import Path

from .work import Work

_ACLS = ("system.posix_acl_access", "system.posix_acl_default")


def fault(path: Path, owner: tuple[int, int], mode: int) -> str:
    """A user may choose the mode and group of a folder that is theirs. Nobody may for one that is root's."""
    try:
        found = path.lstat()
    except FileNotFoundError:
        return f"{path} is missing"
    except PermissionError:
        return ""  # its owner has mounted something of their own on it
    if not stat.S_ISDIR(found.st_mode):
        # Root, or the owner, may have moved it and left a link.
        return "" if found.st_uid in (0, owner[0]) else f"{path} is no folder, and belongs to uid {found.st_uid}"
    if found.st_uid != owner[0]:
        return f"{path} belongs to uid {found.st_uid}, not {owner[0]}"
    if owner[0] == 0 and (found.st_gid, actual := stat.S_IMODE(found.st_mode)) != (owner[1], mode):
        return f"{path} has gid {found.st_gid} and mode {actual:04o}, not {owner[1]} and {mode:04o}"
    return ""


def mend(path: Path, owner: tuple[int, int], mode: int, work: Work) -> None:
    """Only the folder itself: what is in it stays as it is."""
    if not os.path.lexists(path) or not fault(path, owner, mode):
        return
    if not stat.S_ISDIR(path.lstat().st_mode):
        aside = path.with_name(f".{path.name}.displaced-{time.time_ns()}")
        if work.change(f"move aside {path}, which another user made"):
            path.rename(aside)
    elif work.change(f"set the owner and mode of {path}"):
        folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            was_anothers = os.fstat(folder).st_uid not in (0, owner[0])
            os.fchown(folder, *owner)
            for name in _ACLS if was_anothers else ():  # or its former owner could keep a way in
                with contextlib.suppress(OSError):  # it has none, or its file system knows none
                    os.removexattr(folder, name)
            os.fchmod(folder, mode)
        finally:
            os.close(folder)
