"""The name under which a controller has run."""

import re

from tigon.host.work import STATE

from . import pair


def name() -> str:
    """Nothing for one that has never run a cluster. A share is not touched, since it may hang."""
    conf = pair.CONF if pair.folder() else STATE / "slurm-good/slurm.conf"
    if conf.exists() and (found := re.search(r"^ClusterName=(\S+)", conf.read_text(errors="replace"), re.MULTILINE)):
        return found[1].lower()
    saved = pair.SLURM_STATE / "clustername"
    if not pair.folder() and saved.exists():
        return saved.read_text(errors="replace").strip().partition("|")[0].lower()
    return ""
