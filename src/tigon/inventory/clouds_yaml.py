"""An entry of clouds.yaml, as values that can be sent to the controller. OS_ variables never change it."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any

import yaml
from openstack.config import loader

from tigon.base.problems import BadInput
from tigon.clouds.openstack.api import Api

from .files import MAX_BYTES
from .text import decode

_KEPT = ("auth", "auth_type", "region_name", "interface", "verify", "insecure", "cacert")


def _first(variable: str, usual: list[str]) -> dict[str, Any]:
    """The file that OpenStack's own tools would read."""
    if not (path := next((Path(p) for p in [os.environ.get(variable), *usual] if p and Path(p).is_file()), None)):
        return {}
    if path.stat().st_size > MAX_BYTES:
        raise BadInput(f"{path} is larger than 1 MiB.")
    try:
        document = yaml.safe_load(decode(path.read_bytes())) or {}
    except yaml.YAMLError as error:  # its own words could quote a secret
        mark = getattr(error, "problem_mark", None)
        raise BadInput(f"{path} cannot be read{f', at line {mark.line + 1}' if mark else ''}.") from None
    clouds = (document.get("clouds") or {}) if isinstance(document, dict) else None
    if not isinstance(clouds, dict) or not all(isinstance(each, dict) for each in clouds.values()):
        raise BadInput(f"{path} must have `clouds:`, and under it each cloud's name with its settings.")
    return {"clouds": _without_blanks(clouds)}


def _without_blanks(values: dict[str, Any]) -> dict[str, Any]:
    """A key with nothing after its colon says nothing."""
    return {k: _without_blanks(v) if isinstance(v, dict) else v for k, v in values.items() if v is not None}


def entry(name: str) -> dict[str, Any] | None:
    documents = [
        _first("OS_CLIENT_CONFIG_FILE", loader.CONFIG_FILES),
        _first("OS_CLIENT_SECURE_FILE", loader.SECURE_FILES),
    ]
    if name not in documents[0].get("clouds", {}):
        return None
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.json") for number in (0, 1)]
        for file, document in zip(files, documents, strict=True):
            file.write_text(json.dumps(document, default=str))
        config = loader.OpenStackConfig(config_files=[str(files[0])], secure_files=[str(files[1])], load_envvars=False)
    try:
        values = Api.guarded(lambda: config.get_one(name)).config
    except (AttributeError, TypeError, ValueError, KeyError):
        raise BadInput(f'The entry "{name}" of clouds.yaml has a value of the wrong kind.') from None
    return {k: v for k, v in values.items() if v is not None and (k in _KEPT or k.endswith("_endpoint_override"))}
