"""The inventory's JSON Schema, and the reference page that is made from it."""

import json
from collections.abc import Iterator
from typing import Any

from .site import Site

_INTRODUCTION = """# Inventory keys

Made by `tigon schema --markdown`. [The inventory](inventory.md) explains how the keys fit together, and the
forms of a size, a duration and a node list. Where a list is asked for, `a` and `a, b` will do.
"""


def json_schema() -> dict[str, Any]:
    """A file of variables may hold some of the keys, and others beside them."""
    schema = Site.model_json_schema()
    del schema["additionalProperties"], schema["required"]
    return schema


def page() -> str:
    schema = Site.model_json_schema()
    sections = {"Top level": schema, **schema["$defs"]}
    return _INTRODUCTION + "".join("\n".join(_section(*section)) + "\n" for section in sections.items())


def _section(title: str, schema: dict[str, Any]) -> Iterator[str]:
    yield f"\n## {title}\n\n| Key | Takes | Default | Meaning |\n|---|---|---|---|"
    for key, field in schema["properties"].items():
        default = field.get("default")
        shown = "required" if key in schema.get("required", ()) else ""
        if default not in (None, "", []) and not isinstance(default, dict):
            shown = f"`{json.dumps(default)}`"
        yield f"| `{key}` | {_kind(field)} | {shown} | {field.get('description', '')} |"


def _kind(field: dict[str, Any]) -> str:
    if "$ref" in field:
        name = field["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if "anyOf" in field:
        return " or ".join(_kind(choice) for choice in field["anyOf"] if choice.get("type") != "null")
    if choices := field.get("enum") or ("const" in field and [field["const"]]):
        return ", ".join(f"`{choice}`" for choice in choices)
    match field["type"]:
        case "array":
            return f"list of {_kind(field['items'])}"
        case "object":
            return f"name → {_kind(field['additionalProperties'])}"
        case list():
            return str(field["format"])
        case _:
            return {"string": "text", "integer": "number", "number": "number", "boolean": "true or false"}[
                field["type"]
            ]
