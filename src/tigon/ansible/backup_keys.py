"""Which keys a run encrypts backups to, and where it looks for a private one."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from ansible.errors import AnsibleError
from ansible.utils.display import Display

from tigon.base.errors import Failed
from tigon.base.programs import run
from tigon.inventory import backup_files
from tigon.inventory.folders import lab_folder, write_private
from tigon.inventory.keys import cluster_keys
from tigon.inventory.source import Source
from tigon.inventory.store import Store
from tigon.lab import control, stand_in
from tigon.site.plan import backup as backup_plan


def _former_labs(source: Source) -> Path:
    return lab_folder(source.folder).with_name("_lab-keys")


def keep_lab_key(source: Source, backup: Path) -> None:
    """`tigon lab down` forgets the lab's key, and a backup that outlives the lab must still open."""
    if stand_in.lab_for_run(source) and not backup.is_relative_to(lab := lab_folder(source.folder)):
        write_private(_former_labs(source) / backup.name, (lab / "key").read_text())


def private_keys(source: Source, given: Sequence[str | None]) -> Iterator[Path]:
    """The files that may hold one. A lab has its own, and leaves the operator's alone."""
    yield from (Path(name).expanduser() for name in given if name)
    if stand_in.lab_for_run(source):
        yield from (lab_folder(source.folder) / "key", *sorted(_former_labs(source).glob("*")))
        return
    yield from sorted(Path("~/.ssh").expanduser().glob("*"))
    controller = source.cluster.controller
    with contextlib.suppress(Failed, OSError):
        settings = run(["ssh", "-G", "--", source.cluster.inventory.addresses.get(controller) or controller])
        for name, _, value in (line.partition(" ") for line in settings.splitlines()):
            if name == "identityfile":
                yield Path(value).expanduser()


def recipients(
    source: Source, store: Store, logins: Sequence[str], held: str, given: Sequence[str | None]
) -> list[str]:
    """`logins` are the operators' keys on the controller, and `held` is the controller's own."""
    site, lab = source.cluster.site, [control.login_key(source.folder)] if stand_in.lab_for_run(source) else []
    if site.backup.recipients:
        return sorted({*site.backup.recipients, *lab})
    own = [held, *cluster_keys(site, store.secrets()).admin_accepted]
    found = backup_plan.login_recipients([*logins, *lab], own)
    in_files = set(filter(None, map(backup_files.public_key, private_keys(source, given))))
    backup_plan.require_openable(found, in_files, source.cluster.controller)
    return found


def ask_passphrase(path: Path) -> bytes:
    try:
        answer: bytes = Display().prompt_until(f"Passphrase of {path}:", private=True)
    except AnsibleError:
        raise Failed(
            f"{path} opens the backup, and no passphrase was given for it. Run this in a terminal, "
            "or restore the output of: age --decrypt --identity KEY FILE"
        ) from None
    return answer
