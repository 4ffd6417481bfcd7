"""`tigon lab`."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from tigon.base.errors import Failed
from tigon.base.problems import BadInput, no_such
from tigon.inventory import offline
from tigon.lab import control, snapshots
from tigon.lab.layout import Lab, all_labs, find, lab_id

from .options import AsJson, Inventories, VaultFile, print_json, print_table

app = typer.Typer(no_args_is_help=True, help="Throw-away hosts on this machine, for any inventory small enough.")


@app.command()
def up(inventory: Inventories = None, vault_password_file: VaultFile = None) -> None:
    """Start the inventory's hosts. Until `down`, every playbook run with this inventory goes to them."""
    source = offline.load(inventory or [], vault_password_file)
    _print(_status(control.up(source, offline.roles_path())))


@app.command()
def down(
    inventory: Inventories = None,
    every: Annotated[bool, typer.Option("--all", help="Every lab of yours on this machine.")] = False,
) -> None:
    """Remove the lab, with all that is on its hosts."""
    folders = [Path(lab.inventory) for lab in all_labs() if lab.owner == os.getuid()] if every else None
    for folder in [offline.folder(inventory or [])] if folders is None else folders:
        print(f"The lab of {folder} is gone." if control.down(folder) else f"There is no lab for {folder}.")


@app.command()
def save(name: str, inventory: Inventories = None, vault_password_file: VaultFile = None) -> None:
    """Keep the hosts' disks and the lab's secrets as a snapshot. The hosts are restarted."""
    source = offline.load(inventory or [], vault_password_file)
    snapshots.save(source.folder, name)
    _print(_status(control.up(source, offline.roles_path())))


@app.command()
def restore(name: str, inventory: Inventories = None, vault_password_file: VaultFile = None) -> None:
    """Start a copy of a snapshot in place of the lab, whose hosts lose all that is on them."""
    source = offline.load(inventory or [], vault_password_file)
    snapshots.restore(source.folder, name)
    _print(_status(control.up(source, offline.roles_path())))


@app.command()
def forget(name: str, inventory: Inventories = None) -> None:
    """Delete a snapshot."""
    snapshots.forget(offline.folder(inventory or []), name)


@app.command()
def status(inventory: Inventories = None, as_json: AsJson = False) -> None:
    """Show the lab's hosts, and name any other labs on this machine."""
    folder = offline.folder(inventory or [])
    lab = find(lab_id(folder))
    report = _status(lab) if lab else {"inventory": str(folder), "up": False, "hosts": {}}
    report["other_labs"] = [other.inventory for other in all_labs() if other.inventory != str(folder)]
    report["snapshots"] = snapshots.names(folder)
    if as_json:
        print_json(report)
    else:
        _print(report)


@app.command(context_settings={"ignore_unknown_options": True})
def ssh(
    host: Annotated[str, typer.Argument(metavar="[USER@]HOST")],
    command: Annotated[list[str] | None, typer.Argument(help="Put -- before a command that has options.")] = None,
    inventory: Inventories = None,
) -> None:
    """Log in to a lab host: as its administrator, or as any user whom the inventory declares."""
    folder = offline.folder(inventory or [])
    if not (lab := find(lab_id(folder))):
        raise Failed(f"There is no lab for {folder}. Run: tigon lab up")
    if (name := host.rpartition("@")[2]) not in lab.hosts:
        raise BadInput(f"The lab has {no_such('host', name, lab.hosts)}")
    sys.stdout.flush()
    os.execvp("ssh", [*control.ssh_command(lab, host, "-oControlPath=none"), *(command or ())])


def _status(lab: Lab) -> dict[str, Any]:
    states = control.states(lab)
    hosts = {
        name: {"running": states[name], "kind": host.kind, "addresses": list(host.addresses.values())}
        for name, host in lab.hosts.items()
    }
    config = control.ssh_command(lab, "")[2]
    return {"inventory": lab.inventory, "up": all(states.values()), "ssh_config": config, "hosts": hosts}


def _print(report: dict[str, Any]) -> None:
    rows: list[list[object]] = [
        [name, "running" if host["running"] else "stopped", host["kind"], ", ".join(host["addresses"])]
        for name, host in report["hosts"].items()
    ]
    if rows:
        print_table(f"Lab of {report['inventory']}", ["Host", "State", "Starts from", "Addresses"], rows)
    else:
        print(f"There is no lab for {report['inventory']}.")
    if report.get("snapshots"):
        print(f"Snapshots: {', '.join(report['snapshots'])}")
    for other in report.get("other_labs", ()):
        print(f"Another lab is up for {other}.")
