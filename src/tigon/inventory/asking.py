"""Asks the running cluster, through Ansible, so that it is reached as a run reaches it."""

import json
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from tigon.base.errors import Failed
from tigon.base.problems import BadInput
from tigon.base.programs import capture
from tigon.base.share import share


def _play(
    playbook: str, inventories: Sequence[str], vault_password_file: Path | None, *options: str, **variables: object
) -> tuple[dict[str, Any], int, str]:
    """What the playbook wrote to `tigon_answer_file`, its exit status, and its first error."""
    environment = dict(os.environ)
    if not Path("ansible.cfg").exists():
        environment.setdefault("ANSIBLE_CONFIG", str(share() / "ansible.cfg"))
    with tempfile.TemporaryDirectory() as folder:
        answer, given = Path(folder, "answer.json"), Path(folder, "variables.yml")
        # Marked, so that no word of the user's is read as a template.
        values = variables | {"tigon_answer_file": str(answer)}
        given.write_text(
            "".join(
                f"{key}: !unsafe {yaml.safe_dump(value, default_flow_style=True, default_style=chr(34))}"
                for key, value in values.items()
            )
        )
        words = [f"--inventory={path}" for path in inventories]
        words += [f"--vault-password-file={vault_password_file}"] if vault_password_file else []
        command = [
            sys.executable,
            "-m",
            "ansible",
            "playbook",
            *words,
            *options,
            f"--extra-vars=@{given}",
            str(share() / "playbooks" / playbook),
        ]
        done = capture(command, env=environment, timeout=None)
        output = done.stdout + done.stderr
        error = output[max(output.find("[ERROR]"), 0) :].partition("\nOrigin:")[0].strip()
        return json.loads(answer.read_text()) if answer.exists() else {}, done.status, error


def ask(inventories: Sequence[str], vault_password_file: Path | None) -> dict[str, Any]:
    """What a change would do."""
    forecast, status, error = _play("forecast.yml", inventories, vault_password_file, "--check")
    # 4 is for a node that does not answer, which the forecast allows for.
    if not forecast or (status not in (0, 4) and not forecast["refusals"]):
        raise Failed(error)
    return forecast


class Answer(NamedTuple):
    status: int
    words: str  # what it printed, or why it failed


def ask_controllers(
    inventories: Sequence[str], vault_password_file: Path | None, command: Sequence[str], seconds: int = 300
) -> dict[str, Answer]:
    answers, _, error = _play(
        "ask.yml", inventories, vault_password_file, tigon_command=list(command), tigon_seconds=str(seconds)
    )
    if not answers:
        raise Failed(error)
    return {
        host: Answer(
            status := each.get("rc", 255),
            str(each.get("stderr") or each.get("msg") if status else each["stdout"]).strip(),
        )
        for host, each in answers.items()
    }


def ask_controller(
    inventories: Sequence[str], vault_password_file: Path | None, arguments: Sequence[str], seconds: int = 300
) -> str:
    """What `tigon-cloud` prints on the one that is in control."""
    answer = min(ask_controllers(inventories, vault_password_file, ["tigon-cloud", *arguments], seconds).values())
    if answer.status == 127:
        raise Failed("This cluster has no cloud nodes. Declare a cloud pool, and run site.yml.")
    if answer.status:
        raise (BadInput if answer.status == 2 else Failed)(answer.words)
    return answer.words
