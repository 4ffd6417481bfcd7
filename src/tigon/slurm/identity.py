"""The name under which a controller has run."""

import re

from ..host.work import STATE
from . import pair


def name() -> str:
    """Nothing for one that has never run a cluster. A share is not touched, since it may hang."""
    saved = pair.SLURM_STATE / "clustername"
    if not pair.folder() and saved.exists() and (text := saved.read_text(errors="replace").strip()):
        return text.partition("|")[0].lower()
    conf = pair.CONF if pair.folder() else STATE / "slurm-good/slurm.conf"
    found = re.search(r"^ClusterName=(\S+)", conf.read_text(errors="replace"), re.MULTILINE) if conf.exists() else None
    return found[1].lower() if found else ""
