"""From a cloud's settings to the cloud. A kind's SDK is loaded only when it is used."""

from collections.abc import Mapping
from typing import Any

from .protocol import Cloud


def connect(settings: Mapping[str, Any]) -> Cloud:
    if settings["kind"] == "lab":
        from .lab import LabCloud

        return LabCloud(settings)
    from .openstack.nodes import OpenStack

    return OpenStack(settings)
