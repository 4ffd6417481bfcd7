"""What the modules tigon_facts and tigon_ensure do on a host, each in one call."""

from collections.abc import Sequence
from typing import Any

from tigon.base.errors import Failed

from . import ensure
from .work import Entry, Work


def survey() -> dict[str, Any]:
    from . import facts  # which every other call would pay for compiling

    return {"facts": facts.gather(), "holding": ensure.holding(), "records": list(ensure.records())}


def converge(
    request: Entry, name: str, digest: str, touched: Sequence[str], check: bool, deliveries: Entry
) -> dict[str, Any]:
    """What has changed is told after a failure too."""
    work, error = Work(check, touched=set(touched)), None
    try:
        if needs := ensure.ensure(request, work, deliveries):
            return {"needs": needs}
        if not check:
            ensure.remember(request, name, digest)
    except (Failed, OSError) as failure:
        error = str(failure)
    return {"changes": work.changes, "diffs": work.diffs, "touched": sorted(work.touched), "error": error}
