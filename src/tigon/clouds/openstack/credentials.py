"""An entry of clouds.yaml, as values that can be sent to the controller."""

from typing import Any

import openstack.config
import yaml

from ..protocol import Cause, CloudError
from .api import Api

_KEPT = ("auth", "auth_type", "region_name", "interface", "verify", "insecure", "cacert")


def entry(name: str) -> dict[str, Any] | None:
    try:
        config = openstack.config.OpenStackConfig(load_envvars=False)
    except (yaml.YAMLError, ValueError, AttributeError, TypeError) as error:
        # The parser's own words could quote a secret.
        mark = getattr(error, "problem_mark", None)
        where = f"{mark.name} cannot be read, at line {mark.line + 1}" if mark else "clouds.yaml cannot be read"
        raise CloudError(Cause.REFUSED, f"{where}.") from None
    if name not in config.get_cloud_names():
        return None
    values = Api.guarded(lambda: config.get_one(name)).config
    return {k: v for k, v in values.items() if v is not None and (k in _KEPT or k.endswith("_endpoint_override"))}
