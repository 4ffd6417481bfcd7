"""The hosts that the controller has told its nodes of, in a file beside slurm.conf."""

import json
from pathlib import Path
from typing import Any

NAME, VERSION = "tigon-hosts.json", 1


def read(folder: Path = Path("/etc/slurm")) -> dict[str, dict[str, Any]]:
    """Each one's `address`, its host `key`, and whether it `only_computes`."""
    path = folder / NAME
    return dict(json.loads(path.read_text())["hosts"]) if path.exists() else {}
