"""Files, blocks within files, links and folders."""

import base64
import glob
import grp
import hashlib
import os
import pwd
import re
import shutil
import stat
from collections.abc import Iterable, Sequence
from pathlib import Path

from tigon.base.errors import Failed
from tigon.base.files import Owner, replacing
from tigon.base.programs import attempt

from . import folders
from .work import Entry, Work

_BEGIN, _END = b"# BEGIN Tigon: the next run undoes any change to these lines\n", b"# END Tigon\n"
_BLOCK = re.compile(rb"^# BEGIN Tigon.*?\n(.*?)^# END Tigon\n?", re.DOTALL | re.MULTILINE)
_LONGEST_DIFF = 200_000


def ensure(entries: Sequence[Entry], prune: Sequence[str], work: Work) -> None:
    for entry in entries:
        {"file": _file, "block": _file, "link": _link, "directory": _directory, "absent": _absent}[entry["state"]](
            Path(entry["path"]), entry, work
        )
    listed = {entry["path"] for entry in entries}
    for path in matching(prune):
        if path not in listed:
            _absent(Path(path), {}, work)


def matching(patterns: Iterable[str]) -> list[str]:
    return sorted(path for pattern in patterns for path in glob.glob(pattern))  # noqa: PTH207


def _changes(path: Path, verb: str, work: Work) -> bool:
    work.touched.add(str(path))
    work.written.add(str(path))
    return work.change(f"{verb} {path}")


def _owner(entry: Entry, work: Work) -> tuple[int, int]:
    user, group = str(entry.get("owner") or 0), str(entry.get("group") or 0)
    try:
        return (
            int(user) if user.isdigit() else pwd.getpwnam(user).pw_uid,
            int(group) if group.isdigit() else grp.getgrnam(group).gr_gid,
        )
    except KeyError:
        if work.check:
            return -1, -1  # a package that is yet to be installed brings them
        raise Failed(f"{entry['path']} is to belong to {user}:{group}, which this host does not know") from None


def _rights(path: Path) -> tuple[int, tuple[int, int]]:
    status = path.stat()
    return stat.S_IMODE(status.st_mode), (status.st_uid, status.st_gid)


def _file(path: Path, entry: Entry, work: Work) -> None:
    exists = path.is_file()
    old = path.read_bytes() if exists else b""
    rights = int(entry.get("mode") or "0644", 8), _owner(entry, work)
    ours = old
    if entry["state"] == "block":
        block = _BLOCK.search(old)
        ours, rights = block[1] if block else b"", _rights(path) if exists else rights
    if hashlib.sha256(ours).hexdigest() == entry["sha256"] and (exists or entry["state"] == "block"):
        if exists and _rights(path) != rights and work.change(f"set the owner and mode of {path}"):
            os.chown(path, *rights[1])
            path.chmod(rights[0])
        return
    new = base64.b64decode(entry.get("data", ""))
    if entry["state"] == "block":
        new = with_block(old, new, first=bool(entry.get("first")))
    if not entry.get("secret") and len(old) + len(new) < _LONGEST_DIFF:
        sides = {"before": old.decode(errors="replace"), "after": new.decode(errors="replace")}
        work.diffs.append({**sides, "before_header": str(path), "after_header": str(path)})
    if _changes(path, "write", work):
        _write(path.resolve() if entry["state"] == "block" else path, new, rights, entry.get("validate") or ())


def _write(path: Path, data: bytes, rights: tuple[int, Owner], validate: Sequence[str]) -> None:
    """`validate` must accept the new content first, which is in the file that stands for %s."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path, *rights) as draft:
        draft.write(data)
        if validate:
            draft.flush()
            os.fchmod(draft.fileno(), rights[0])
            accepted, output = attempt([draft.name if word == "%s" else word for word in validate])
            if not accepted:
                why = output.replace(str(draft.name), str(path))
                raise Failed(f"The new {path} was refused, and the old one stays:\n{why}")


def with_block(text: bytes, lines: bytes, first: bool) -> bytes:
    block = _BEGIN + lines + _END if lines else b""
    if _BLOCK.search(text):
        return _BLOCK.sub(lambda _: block, text, count=1)
    if first:
        return block + text
    return text + b"\n" + block if text and not text.endswith(b"\n") else text + block


def _link(path: Path, entry: Entry, work: Work) -> None:
    if not (path.is_symlink() and str(path.readlink()) == entry["target"]) and _changes(path, "link", work):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.symlink_to(entry["target"])


def _directory(path: Path, entry: Entry, work: Work) -> None:
    mode, owner = int(entry.get("mode") or "0755", 8), _owner(entry, work)
    if entry.get("owned"):
        folders.mend(path, owner, mode, work)
    if os.path.lexists(path):
        # A folder that is made `once` is the site's from then on, to open to others or to replace with a link.
        if (
            not (entry.get("once") or entry.get("owned"))
            and _rights(path) != (mode, owner)
            and work.change(f"set the owner and mode of {path}")
        ):
            os.chown(path, *owner)
            path.chmod(mode)
    elif _changes(path, "make", work):
        # Filled while it is still root's, and named only when it is complete.
        draft = path.with_name(f".tigon-{path.name}")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(0o700, parents=True)
        if entry.get("skeleton"):
            shutil.copytree(entry["skeleton"], draft, symlinks=True, dirs_exist_ok=True)
        for each in [*draft.rglob("*"), draft]:
            os.chown(each, *owner, follow_symlinks=False)
        draft.chmod(mode)
        draft.rename(path)


def _absent(path: Path, entry: Entry, work: Work) -> None:
    if os.path.lexists(path) and _changes(path, "remove", work):
        path.unlink()
