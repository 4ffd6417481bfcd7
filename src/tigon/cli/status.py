"""`tigon status`."""

import json

import typer

from tigon.inventory import offline
from tigon.inventory.asking import ask_controllers
from tigon.lab.stand_in import lab_for_run
from tigon.monitoring import findings

from .options import AsJson, Inventories, VaultFile, print_json


def status(inventory: Inventories = None, as_json: AsJson = False, vault_password_file: VaultFile = None) -> None:
    """Show what is wrong with the running cluster, and what to do about it. Exits with 1 if anything is."""
    lab_for_run(source := offline.load(inventory or [], vault_password_file))
    answers = ask_controllers(offline.sources(inventory or []), vault_password_file, ["tigon-cluster", "status"])
    surveys = {host: each.words if each.status else json.loads(each.words) for host, each in answers.items()}
    report = findings.report(source.cluster.site.name, surveys)
    if as_json:
        print_json(report)
    else:
        print("\n".join(findings.lines(report)))
    raise typer.Exit(not report["well"])
