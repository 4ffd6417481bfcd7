"""`tigon admit`."""

import json
import re
from typing import Annotated

import typer

from tigon.base.errors import Failed
from tigon.base.nodelist import expand, fold, short_name
from tigon.base.problems import BadInput, no_such
from tigon.inventory import offline
from tigon.inventory.asking import ask_controllers
from tigon.lab.stand_in import lab_for_run
from tigon.netboot.admission import LEAST_FINGERPRINT

from .options import Inventories, VaultFile


def fingerprints(words: list[str], known: list[str], needed: bool) -> dict[str, str | None]:
    found: dict[str, str | None] = {}
    for names, given, typed in (word.partition("=") for word in words):
        try:
            nodes = list(map(short_name, expand(names)))
        except ValueError as error:
            raise BadInput(str(error)) from None
        if not nodes:
            raise BadInput("Name a node: NODE=FINGERPRINT.")
        if unknown := [node for node in nodes if node not in known]:
            raise BadInput(f"The netboot pools have {no_such('node', unknown[0], known)}")
        if needed and not given:
            raise BadInput(
                f"Give {nodes[0]}=FINGERPRINT, as its console shows it. "
                "To admit whichever machine has its address now, add --unchecked."
            )
        typed = typed.removeprefix("SHA256:")
        if given and (nodes[1:] or not re.fullmatch(rf"[A-Za-z0-9+/]{{{LEAST_FINGERPRINT},43}}", typed)):
            raise BadInput(f"{names}: give one node, and at least {LEAST_FINGERPRINT} characters of its fingerprint.")
        found |= dict.fromkeys(nodes, typed or None)
    return found


def admit(
    nodes: Annotated[list[str], typer.Argument(metavar="NODE=FINGERPRINT...")],
    unchecked: Annotated[
        bool, typer.Option("--unchecked", help="Take node lists, and admit whichever machines wait at their addresses.")
    ] = False,
    forget: Annotated[bool, typer.Option("--forget", help="Take node lists, and withdraw their TPMs.")] = False,
    inventory: Inventories = None,
    vault_password_file: VaultFile = None,
) -> None:
    """Let machines that have booted over the network join. Each one's console shows its fingerprint."""
    if unchecked and forget:
        raise BadInput("Give --unchecked or --forget, not both.")
    lab_for_run(source := offline.load(inventory or [], vault_password_file))
    asked = fingerprints(nodes, list(map(short_name, source.cluster.diskless)), not (unchecked or forget))
    command = ["tigon-cluster", "when-active", "tigon-cluster", "forget" if forget else "approve", json.dumps(asked)]
    answer = min(ask_controllers(offline.sources(inventory or []), vault_password_file, command).values())
    if answer.status:
        raise Failed(answer.words or "No controller is in control. See: tigon status")
    print(f"Withdrawn: {fold(asked)}." if forget else f"Admitted: {fold(asked)}. Each joins within a minute or two.")
