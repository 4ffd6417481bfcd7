"""From a `tigon_ensure` task to the request that its host is sent."""

import base64
import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tigon.base.errors import Failed
from tigon.host.services import watches
from tigon.site.roles.values import THIS_NODE

from . import run

_TEXT, _FLAG, _WORDS = {"type": "str"}, {"type": "bool"}, {"type": "list", "elements": "str"}
_NEEDED = {"required": True}


def _several(**options: Mapping[str, Any]) -> dict[str, Any]:
    return {"type": "list", "elements": "dict", "options": options}


_STATES = {"choices": ["file", "block", "link", "directory", "absent"], "default": "file"}
OPTIONS = {
    "packages": _WORDS,
    "replaces": _WORDS,
    "bundles": _several(spec=_TEXT | _NEEDED, prefix=_TEXT | _NEEDED),
    "groups": _several(name=_TEXT | _NEEDED, gid={"type": "int"}, members=_WORDS, append=_FLAG),
    "users": {"type": "list", "elements": "dict"},
    "files": _several(
        **dict.fromkeys(("content", "src", "secret", "target", "owner", "group", "mode", "skeleton"), _TEXT),
        path=_TEXT | _NEEDED, state=_STATES, validate=_WORDS, first=_FLAG, once=_FLAG, owned=_FLAG,
    ),
    "prune": _WORDS,
    "commands": _several(name=_TEXT | _NEEDED, run=_WORDS | _NEEDED, after=_WORDS, in_effect=_WORDS),
    "mounts": {"type": "list", "elements": "dict"},
    "services": _several(
        **dict.fromkeys(("restart_on", "reload_on", "reload", "ready", "in_effect"), _WORDS),
        fetches={"type": "dict"}, mend={"choices": ["restart", "reload"]},
        name=_TEXT | _NEEDED, state={"choices": ["started", "stopped"], "default": "started"},
    ),
}  # fmt: skip


def build(options: Mapping[str, Any], through: str, read_file: Callable[[str], bytes]) -> dict[str, Any]:
    request = {key: options[key] or [] for key in OPTIONS} | {key: options[key] for key in ("users", "mounts")}
    if request["users"] is not None:  # the groups are then the accounts'
        renamed = run.get("run", "renamed_accounts", {})
        request["groups"] = [
            group | {"formerly": [old for old, new in renamed.items() if new == group["name"]]}
            for group in request["groups"]
        ]
    request["files"] = [_file(entry, read_file) for entry in request["files"]]
    sources = run.get("shared", "repository_files", []) if request["packages"] else []
    request["sources"] = [{"path": path, "state": "file", **_content(bytes.fromhex(data))} for path, data in sources]
    return request | {"through": through}


def _content(data: bytes) -> dict[str, str]:
    return {"data": base64.b64encode(data).decode(), "sha256": hashlib.sha256(data).hexdigest()}


def _file(given: Mapping[str, Any], read_file: Callable[[str], bytes]) -> dict[str, Any]:
    entry = {key: value for key, value in given.items() if value is not None}
    if entry["state"] not in ("file", "block"):
        return entry
    if "src" in entry:
        return entry | _content(read_file(entry["src"])) | {"src": Path(entry["src"]).name}
    text = run.get("secret", entry["secret"], None) if "secret" in entry else entry.pop("content", "")
    if text is None:
        raise Failed(f"{entry['path']}: the cluster has no secret {entry['secret']}")
    if entry["state"] == "block" or "secret" not in entry:
        text = text.rstrip("\n") + "\n" if text.strip() else ""
    return entry | _content(text.encode(errors="surrogateescape"))


def add_to_kit(pool: str, task: str, request: Mapping[str, Any]) -> None:
    """A kit is a secret, since it has the requests of the role `secrets`."""
    requests = run.get("kit", pool, {}) | {task: request}
    run.put("kit", pool, requests)
    kit = {"version": 1, "placeholder": THIS_NODE, "requests": list(requests.values())}
    run.put("secret", run.kit_host(pool), json.dumps(kit))
    needs = {name for each in requests.values() for name in (*each["packages"], *(b["spec"] for b in each["bundles"]))}
    run.put("shared", "kit_needs", run.get("shared", "kit_needs") | {pool: {"needs": sorted(needs)}})


def depends_on(request: Mapping[str, Any], touched: Sequence[str]) -> bool:
    """Whether an earlier task of this run has changed a file that this request holds or watches."""
    watching = any(watches(entry, touched) for entry in [*request["services"], *request["commands"]])
    return watching or any(entry["path"] in touched for entry in request["files"])
