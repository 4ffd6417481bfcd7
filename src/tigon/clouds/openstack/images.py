"""The cluster's images in Glance."""

import hashlib
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from ..protocol import Cause, CloudError
from .api import Api, Row, wait
from .changes import Job

_UPLOAD_SECONDS = 3600


def ours(api: Api, owner: str) -> list[Row]:
    return [
        row for row in api.pages("image", "/images", "images", tag=owner, owner=api.project) if owner in row["tags"]
    ]


def required(api: Api, owner: str, name: str) -> str:
    for row in ours(api, owner):
        if row["name"] == name and row["status"] == "active":
            return str(row["id"])
    raise CloudError(Cause.REFUSED, f"the cloud has no image {name}. Run site.yml.")


def ensure(job: Job, wanted: Sequence[Mapping[str, Any]], prune: bool, keep: Sequence[str] = ()) -> None:
    """An image's name must stand for its content, so one that is there is never sent again."""
    present = ours(job.api, job.owner)
    for image in wanted:
        same = [row for row in present if row["name"] == image["name"]]
        if any(row["status"] == "active" for row in same):
            continue
        for row in same:
            age = datetime.now(UTC) - datetime.fromisoformat(row["updated_at"])
            if row["status"] == "saving" and age < timedelta(seconds=_UPLOAD_SECONDS):
                raise CloudError(Cause.REFUSED, f"Another run is uploading {row['name']} (image {row['id']}).")
            if job.change(f"- image {row['name']}, whose upload was cut short"):
                job.api.call("image", "DELETE", f"/images/{row['id']}", allow=[404])
        if job.change(f"+ image {image['name']}"):
            _upload(job, image)
    unwanted = [row for row in present if prune and row["name"] not in {*keep, *(i["name"] for i in wanted)}]
    for row in unwanted:
        if job.uses(image=row["id"]):
            job.notes.append(f"The image {row['name']} stays while servers use it.")
        elif job.check or _deleted(job, row):
            job.change(f"- image {row['name']}")


def _deleted(job: Job, row: Row) -> bool:
    try:
        job.api.call("image", "DELETE", f"/images/{row['id']}", allow=[404])
    except CloudError as error:
        if error.status != 409:
            raise
        job.notes.append(f"The image {row['name']} stays while volumes are made from it.")
        return False
    return True


def _upload(job: Job, image: Mapping[str, Any]) -> None:
    if not image.get("path"):
        raise CloudError(Cause.REFUSED, f"The cloud lacks the image {image['name']}, and no path to it is given.")
    api, path = job.api, Path(image["path"])
    body = {"name": image["name"], "disk_format": "qcow2", "container_format": "bare", "visibility": "private"}
    with path.open("rb") as file:
        made = api.call("image", "POST", "/images", {**(image.get("properties") or {}), **body, "tags": [job.owner]})
        place = f"/images/{made['id']}"
        headers = {"Content-Type": "application/octet-stream", "Content-Length": str(path.stat().st_size)}
        api.call("image", "PUT", f"{place}/file", data=file, headers=headers, timeout=_UPLOAD_SECONDS)
        wait("Glance", _UPLOAD_SECONDS, lambda: api.call("image", "GET", place)["status"] != "saving")
        row = api.call("image", "GET", place)
        file.seek(0)
        algorithm = row.get("os_hash_algo")
        intact = not algorithm or hashlib.file_digest(file, algorithm).hexdigest() == row["os_hash_value"]
    if row["status"] != "active" or not intact:
        api.call("image", "DELETE", place, allow=[404])
        raise CloudError(Cause.REFUSED, f"{image['name']} did not arrive whole: Glance left it {row['status']}.")
