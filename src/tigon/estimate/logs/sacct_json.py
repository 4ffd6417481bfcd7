"""The JSON of sacct and slurmrestd, from Slurm 21.08 on, as the table that sacct would print."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from tigon.base.problems import BadInput

from .columns import EXPORT

MOST_BYTES = 512 * 2**20
_FIELDS = "id cluster user partition state submit start end elapsed limit nodes tasks nodelist tres rss".split()  # noqa: SIM905


def too_large() -> BadInput:
    return BadInput(f"JSON may have {MOST_BYTES // 2**20} MiB. Text may have any size:\n  {EXPORT}")


def _at(value: Any, path: str) -> Any:
    """Later versions wrap numbers, and make lists of states."""
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    if isinstance(value, dict) and "number" in value:
        return value["number"] if value.get("set") and not value.get("infinite") else None
    return value


def _counts(entries: Any) -> dict[str, Any]:
    return {entry["type"]: entry["count"] for entry in entries or () if not entry.get("name")}


def _rows(job: Any) -> Iterator[dict[str, Any]]:
    state, tres = _at(job, "state.current"), _counts(_at(job, "tres.allocated"))
    common = {"cluster": job.get("cluster"), "partition": job.get("partition")}
    yield common | {
        "id": job["job_id"],
        "user": job.get("user"),
        "state": next(iter(state), None) if isinstance(state, list) else state,
        "submit": _at(job, "time.submission"),
        **{name: _at(job, f"time.{name}") for name in ("start", "end", "elapsed", "limit")},
        "nodes": job.get("allocation_nodes"),
        "nodelist": job.get("nodes"),
        "tres": ",".join(f"{name}={count}" for name, count in tres.items()),
    }
    for step in job.get("steps") or ():
        yield common | {
            "id": f"{job['job_id']}.step",
            "nodes": _at(step, "nodes.count"),
            "tasks": _at(step, "tasks.count"),
            "rss": _counts(_at(step, "tres.requested.max")).get("mem"),  # Slurm's word for what came in
        }


def read(chunks: Iterable[bytes]) -> pl.DataFrame:
    text = bytearray()
    for chunk in chunks:
        if len(text := text.__iadd__(chunk)) > MOST_BYTES:
            raise too_large()
    try:
        document = json.loads(text.decode(errors="replace"))
        rows = [row for job in (document if isinstance(document, list) else document["jobs"]) for row in _rows(job)]
    except (ValueError, RecursionError) as error:
        raise BadInput(f"it is not valid JSON: {error}") from None
    except (KeyError, TypeError, AttributeError) as error:
        raise BadInput(f"it is not the JSON of sacct, which has a list of jobs: {error!r}") from None
    values = {name: [None if row.get(name) in (None, "") else str(row[name]) for row in rows] for name in _FIELDS}
    return pl.DataFrame(values, schema=dict.fromkeys(_FIELDS, pl.String))
