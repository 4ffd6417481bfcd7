"""What a run gives the login nodes of a cluster that has a portal."""

from typing import Any

from tigon.inventory.source import Source
from tigon.inventory.text import decode
from tigon.portal.settings import VERSION

from . import run


def shared(source: Source) -> dict[str, Any]:
    site = source.cluster.site
    if not (portal := site.portal):
        return {"portal": None}
    if portal.key:
        run.put("secret", "portal_key", decode(portal.key.get_secret_value().encode()).strip() + "\n")
    settings = portal.model_dump(include={"port", "session_time", "attempts", "attempts_time"})
    return {
        "portal": {
            "settings": {"version": VERSION, "cluster": site.name, **settings},
            "certificate": portal.certificate and decode(source.files[portal.certificate]),
        }
    }
