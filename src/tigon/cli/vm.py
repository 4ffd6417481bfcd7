"""`tigon vm`, which is the same command that the cluster's hosts have."""

import typer

from tigon.vm.command import main

SETTINGS = {"allow_extra_args": True, "ignore_unknown_options": True, "allow_interspersed_args": False}


def vm(context: typer.Context) -> None:
    """Virtual machines as jobs: exec, list, ssh, save. It works on the cluster's login and compute nodes."""
    raise typer.Exit(main(context.args))
