"""What one run of a playbook knows, shared between its processes through Ansible's private temporary folder.

As facts, the plan would be copied for every host in every task.
"""

import base64
import json
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ansible import constants

from tigon.base.files import write
from tigon.inventory.source import Source

MISSING: Any = object()


def folder() -> Path:
    return Path(constants.DEFAULT_LOCAL_TMP) / "tigon"


def _path(kind: str, name: str) -> Path:
    return folder() / kind / quote(name, safe="")


def put(kind: str, name: str, value: object) -> None:
    path = _path(kind, name)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write(path, json.dumps(value), sync=False)


def get(kind: str, name: str, default: Any = MISSING) -> Any:
    path = _path(kind, name)
    return json.loads(path.read_text()) if path.exists() else default


def keep_source(source: Source) -> None:
    """A large inventory takes seconds to read, and several tasks need it."""
    put("run", "source", base64.b64encode(pickle.dumps(source)).decode())


def source() -> Source:
    kept: Source = pickle.loads(base64.b64decode(get("run", "source")))
    return kept


def doubt(host: str) -> None:
    """After a daemon was stopped behind tigon_ensure's back: nothing that held when the run began is taken to."""
    put("progress", host, get("progress", host, {"touched": []}) | {"holding": []})


def kit_host(pool: str) -> str:
    """The name under which the nodes of a pool that gets a kit have their part of the plan. No host can have it."""
    return f"kit of {pool}"


def host_of(variables: Mapping[str, Any]) -> str | None:
    """Whose part of the plan a task reads."""
    pool = variables.get("tigon_kit")
    return kit_host(pool) if pool else variables.get("inventory_hostname")


def planned(key: str, host: str | None) -> Any:
    """A value from the host's own part of the plan, or else from the part that all hosts share."""
    own = get("host", host, {}) if host else {}
    return own[key] if key in own else get("shared", key)
