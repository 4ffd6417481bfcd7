"""`tigon import`."""

from pathlib import Path
from typing import Annotated

import typer

from tigon.importer.folder import import_cluster

from .options import AsJson, print_json, print_table


def import_(
    slurm_conf: Annotated[Path, typer.Argument(metavar="SLURM_CONF")],
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    as_json: AsJson = False,
) -> None:
    """Make an inventory from an existing cluster's slurm.conf, with its includes, gres.conf and topology.conf."""
    result = import_cluster(slurm_conf, folder)
    if as_json:
        print_json(result)
        return
    reasons: dict[str, list[str]] = {}
    for note in result["not_carried_over"]:
        reasons.setdefault(note["why"], []).append(note["what"])
    if reasons:
        print_table("Not carried over", ["What", "Why"], [[", ".join(what), why] for why, what in reasons.items()])
    print("Wrote {inventory}: {nodes} nodes in {pools} pools, and {partitions} partitions.".format(**result))
    print(f"NOT-IMPORTED.md there has each line's place. Next: tigon plan -i {folder}")
