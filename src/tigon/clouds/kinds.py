"""From a cloud's settings to the cloud. A kind's SDK is loaded only when it is used."""

from collections.abc import Mapping
from typing import Any

from .catalogue import Catalogue
from .protocol import Cause, Cloud, CloudError


def connect(settings: Mapping[str, Any]) -> Cloud:
    if settings["kind"] == "lab":
        from .lab import LabCloud

        return LabCloud(settings)
    if settings["kind"] == "aws":
        from .aws.nodes import Aws

        return Aws(settings)
    if settings["kind"] == "gce":
        from .gce.nodes import Gce

        return Gce(settings)
    from .openstack.nodes import OpenStack

    return OpenStack(settings)


def open_catalogue(settings: Mapping[str, Any]) -> Catalogue:
    """For a cloud that sells."""
    try:
        if settings["kind"] == "aws":
            from .aws.catalogue import AwsCatalogue

            return AwsCatalogue(settings)
        from .gce.catalogue import GceCatalogue

        return GceCatalogue(settings)
    except ImportError:
        raise CloudError(Cause.REFUSED, f"its SDK is missing. Run: pip install 'tigon[{settings['kind']}]'") from None
