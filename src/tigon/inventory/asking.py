"""Asks the running cluster what a change would do, through Ansible, so that it is reached as a run reaches it."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tigon.programs import Failed
from tigon.share import share


def ask(inventories: Sequence[str], vault_password_file: Path | None) -> dict[str, Any]:
    environment = dict(os.environ)
    if not Path("ansible.cfg").exists():
        environment.setdefault("ANSIBLE_CONFIG", str(share() / "ansible.cfg"))
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "forecast.json")
        options = [f"--inventory={path}" for path in inventories]
        options += [f"--vault-password-file={vault_password_file}"] if vault_password_file else []
        options += ["--check", "--extra-vars", json.dumps({"tigon_forecast_file": str(answer)})]
        command = [sys.executable, "-m", "ansible", "playbook", *options, str(share() / "playbooks/forecast.yml")]
        done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        forecast: dict[str, Any] = json.loads(answer.read_text()) if answer.exists() else {}
    # 4 is for a node that does not answer, which the forecast allows for.
    if not forecast or (done.returncode not in (0, 4) and not forecast["refusals"]):
        output = done.stdout + done.stderr
        raise Failed(output[max(output.find("[ERROR]"), 0) :].partition("\nOrigin:")[0].strip())
    return forecast
