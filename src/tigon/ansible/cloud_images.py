"""The module for what a run keeps in AWS and Google. It runs on the control host, which has the credentials."""

from collections.abc import Iterator
from pathlib import Path

from tigon.base.errors import Failed
from tigon.clouds.kinds import connect, open_catalogue
from tigon.clouds.protocol import CloudError
from tigon.inventory.clouds import settings

from . import clouds, run
from .action import Action, Result, shown_diff

_FLAG = {"type": "bool", "default": False}
_OPTIONS = {
    "cloud": {"type": "str", "required": True},
    "image": {"type": "str"},
    "path": {"type": "path"},
    "prune": _FLAG,
    "keep": {"type": "list", "elements": "str", "default": []},
    "terminate": _FLAG,
}


class Catalogue(Action):
    _requires_connection = False

    def act(self) -> Result:
        given = self.validate_argument_spec(_OPTIONS)[1]
        try:
            changes = list(self._changes(given))
        except CloudError as error:
            return {"failed": True, "msg": f"The cloud {given['cloud']}: {error}"}
        return {"changed": bool(changes), "changes": changes, "diff": shown_diff([], changes)}

    def _changes(self, given: Result) -> Iterator[str]:
        name, for_real = given["cloud"], not self._task.check_mode
        if not (reached := clouds.access(name)) or reached.kind not in ("aws", "gce"):
            raise Failed(f"{name} is not a cloud of kind aws or gce that this run can reach.")
        values = settings(run.source().cluster, name, reached, clouds.surveys()[name])
        store = open_catalogue(values)
        if given["terminate"]:
            for server in (cloud := connect(values)).servers():
                if for_real:
                    cloud.delete(server.id)
                yield f"- instance {server.id} ({server.node})"
        present = store.images()
        if given["image"] and given["image"] not in present:
            if for_real and not given["path"]:
                raise Failed(f"The cloud {name} lacks the image {given['image']}, and no path to it is given.")
            if for_real:
                store.upload(given["image"], Path(given["path"]))
            yield f"+ image {given['image']}"
        # An instance has a copy of its image, and so does not need it.
        for image in sorted(present.keys() - {given["image"], *given["keep"]}) if given["prune"] else ():
            if for_real:
                store.delete_image(present[image])
            yield f"- image {image}"
        yield from (f"- {each}" for each in (store.remove_leftovers(for_real) if given["prune"] else ()))
