"""AIDE inside a running guest."""

import re
from collections.abc import Mapping, Sequence

from tigon.base.programs import shell_script

from .guest import identity
from .link import Link

_FOLDER = f"{identity.OWN}/aide"
_SETTINGS = f"""database_in=file:{_FOLDER}/known
database_out=file:{_FOLDER}/new
report_url=stdout
report_level=list_entries
"""
_RUN = shell_script(__package__, "aide.sh")


def begin(link: Link, paths: Sequence[str]) -> None:
    """Before any of a user's code has run. A failure here shows in the first check."""
    left_out = (f"!{re.escape(path)}$\n" for path in (*identity.CHANGED, identity.SUDOERS))
    watched = (f"{path.replace('+', '[+]')} p+u+g+ftype+l+sha256\n" for path in paths)
    rules = "".join([_SETTINGS, *left_out, *watched]).replace("\\-", "-")
    link.run(f"mkdir -m 700 {_FOLDER}; cat >{_FOLDER}/settings\n{_RUN}", "--init", _FOLDER, stdin=rules.encode())


def check(link: Link, accounts: dict[str, str]) -> str | None:
    """What has changed since the last check. `accounts` has the files that name the job's user, and is updated."""
    status, report = link.run(_RUN, "--update", _FOLDER)
    found = [line.rpartition(": ")[2] for line in report.splitlines() if re.match(r"\S[^/]{0,30}: /", line)]
    if status and (status > 7 or status < 0 or not found):
        return f"AIDE could not check the VM: {report[-500:]}"
    now: Mapping[str, str] = {path: link.run('cat "$1"', path)[1] for path in accounts}
    found += [path for path, text in now.items() if text != accounts[path].strip()]
    accounts.update(now)
    found = list(dict.fromkeys(found))
    more = f" and {len(found) - 50} more" if len(found) > 50 else ""
    return f"System files have changed: {', '.join(found[:50])}{more}" if found else None
