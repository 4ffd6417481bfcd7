"""Exit status: 0 done, 1 failed, 2 bad input."""

import importlib.metadata
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from tigon.base.errors import Failed
from tigon.base.problems import BadInput
from tigon.inventory.skeleton import create

from . import admit, cloud, importer, lab, plan, realtime, schema, status, vm

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(plan.plan)
app.command()(status.status)
app.command()(admit.admit)
app.command("import")(importer.import_)
app.command()(schema.schema)
app.command(context_settings=vm.SETTINGS, add_help_option=False)(vm.vm)
app.add_typer(cloud.app, name="cloud")
app.add_typer(realtime.app, name="realtime")
app.add_typer(lab.app, name="lab")


def _version(asked: bool) -> None:
    if asked:
        print("tigon", importlib.metadata.version("tigon"))
        raise typer.Exit


@app.callback()
def tigon(version: Annotated[bool, typer.Option("--version", callback=_version, is_eager=True)] = False) -> None:
    """Build and run a hybrid HPC cluster from one Ansible inventory."""


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Make a site folder that uses the installed roles. In an existing site, link it to this installation."""
    if create(folder):
        print(f"Made a site in {folder}. Its inventory is inventory/. To try it:")
        print(f"  cd {folder} && tigon lab up && ansible-playbook site.yml")
    else:
        print(f"The site in {folder} now uses this installation. Nothing else was changed.")


def main() -> None:
    try:
        app()
    except BadInput as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (Failed, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(1)
