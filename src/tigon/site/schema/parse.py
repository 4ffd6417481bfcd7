"""Turns an inventory's variables into a Site, and finds every problem in one pass."""

import copy
import difflib
import typing
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from tigon.base.problems import InvalidInventory, Problem, suggestion

from .site import Site

PREFIX = "cluster_"

Location = tuple[int | str, ...]
Model = TypeVar("Model", bound=BaseModel)

_PLAIN_WORDS = {
    "missing": "is required",
    "dict_type": "expected a mapping of keys to values",
    "model_type": "expected a mapping of keys to values",
    "list_type": "expected a list",
}
# Keys that have no safe default.
_CHOICES: dict[Location, str] = {
    ("cluster_boot", "admit"): (
        "is required. Choose which machine at a node's address gets the cluster's keys: `tpm` for that with the "
        "node's TPM, `manual` for that which you admit with `tigon admit`, or `network` for any. See docs/netboot.md."
    )
}


def validated(model: type[Model], value: Any, path: str) -> Model:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        problems = (_problem(model, detail) for detail in error.errors())
        raise InvalidInventory(Problem(f"{path}.{p.path}".strip("."), p.message) for p in problems) from None


def parse(variables: Mapping[str, Any]) -> tuple[Site, list[Problem]]:
    """The Site, and its problems. Faulty parts are left out of it, so that the rest can still be checked."""
    remaining = copy.deepcopy(dict(variables))
    problems: list[Problem] = []
    while True:
        try:
            return Site.model_validate(remaining), problems
        except ValidationError as error:
            details = error.errors()
        problems = problems or [_problem(Site, detail) for detail in details]
        if not sum(_drop(remaining, detail) for detail in reversed(details)):
            # The fault has no narrower place than its whole key. Stand-ins let the other checks go on.
            faulty = {detail["loc"][0] for detail in details}
            stand_ins = {"cluster_name": "c", "cluster_pools": {"_": {}}, "cluster_partitions": {"_": {}}}
            remaining = stand_ins | {key: value for key, value in remaining.items() if key not in faulty}


def _drop(variables: dict[str, Any], detail: ErrorDetails) -> bool:
    """Removes the deepest part of the variables that the error's location reaches."""
    parent: Any = None
    key: Any = None
    here: Any = variables
    for step in detail["loc"]:
        if isinstance(here, list) and isinstance(step, int) and step < len(here):
            found = [step]
        elif isinstance(here, dict):
            found = [name for name in here if name == step or str(name) == str(step)]
        else:
            break
        if not found:
            if detail["type"] != "missing" or step != detail["loc"][-1]:
                return False
            break
        parent, key, here = here, found[0], here[found[0]]
    if parent is not None:
        del parent[key]
    return parent is not None


def _problem(root: type[BaseModel], detail: ErrorDetails) -> Problem:
    location = detail["loc"]
    if detail["type"] == "extra_forbidden":
        message = f"unknown key.{suggestion(str(location[-1]), _keys(root, location[:-1]))}"
    elif detail["type"] == "value_error":
        message = str(detail["ctx"]["error"])
    elif detail["type"] == "missing" and location in _CHOICES:
        message = _CHOICES[location]
    else:
        message = _PLAIN_WORDS.get(detail["type"]) or detail["msg"].replace("Input should", "should")
    steps = (step for step in location if not str(step).startswith(("[key]", "dict[", "function-")))
    return Problem(".".join(repr(step)[1:-1][:80] if isinstance(step, str) else str(step) for step in steps), message)


def _keys(model: type[BaseModel], location: Location) -> list[str]:
    """The keys that the section at this location takes."""
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    if not location:
        return list(fields)
    annotation = fields[str(location[0])].annotation
    skipped = 1
    while not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        skipped += typing.get_origin(annotation) in (dict, list)
        annotation = [part for part in typing.get_args(annotation) if part is not type(None)][-1]
    return _keys(annotation, location[skipped:])


def is_ours(variable: str) -> bool:
    """Whether it is one of Tigon's keys, or near enough to be a slip. A site's other roles may use `cluster_` too."""
    known = [key.removeprefix(PREFIX) for key in _keys(Site, ())]
    name = variable.lower()
    return name.startswith(PREFIX) and bool(difflib.get_close_matches(name.removeprefix(PREFIX), known, cutoff=0.75))
