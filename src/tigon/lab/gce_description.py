"""Holds requests and answers to the description of an API that Google's SDK carries."""

import json
import re
from collections.abc import Iterator
from typing import Any

from googleapiclient.discovery_cache import get_static_doc
from werkzeug.wrappers import Request

Row = dict[str, Any]

_TYPES: dict[str, Any] = {
    "object": dict,
    "array": list,
    "string": str,
    "integer": int,
    "boolean": bool,
    "number": int | float,
}


class Description:
    def __init__(self, name: str) -> None:
        self.doc = json.loads(get_static_doc(name, "v1"))
        self.routes = [
            (method["httpMethod"], re.compile(re.sub(r"\{\+?(\w+)\}", r"(?P<\1>[^/:]+)", path)), method)
            for each in self.doc["resources"].values()
            for method in each.get("methods", {}).values()
            for upload in [method.get("mediaUpload", {}).get("protocols", {}).get("simple", {}).get("path")]
            for path in filter(None, [f"/{self.doc['servicePath']}{method['path']}", upload])
        ]

    def route(self, request: Request) -> tuple[Row, Row] | None:
        """The method, and its arguments."""
        for verb, path, method in self.routes:
            if verb == request.method and (found := path.fullmatch(request.path)):
                given = {key: values if values[1:] else values[0] for key, values in request.args.lists()}
                return method, found.groupdict() | given
        return None

    def faults(self, value: Any, schema: Row, at: str) -> Iterator[str]:
        schema = self.doc["schemas"][schema["$ref"]] if "$ref" in schema else schema
        if not isinstance(value, _TYPES.get(schema["type"], object)):
            yield f"{at} is no {schema['type']}"
        elif value not in schema.get("enum", [value]):
            yield f"{at} cannot be {value}"
        elif isinstance(value, str) and not re.fullmatch(schema.get("pattern", "(?s).*"), value):
            yield f"{at} does not match {schema['pattern']}"
        elif isinstance(value, list):
            for each in value:
                yield from self.faults(each, schema["items"], f"{at}[]")
        elif isinstance(value, dict) and schema["type"] == "object":
            for key, each in value.items():
                inner = schema.get("properties", {}).get(key) or schema.get("additionalProperties")
                yield from self.faults(each, inner, f"{at}.{key}") if inner else [f"{at} has no {key}"]

    def request_faults(self, method: Row, arguments: Row, body: Any) -> Iterator[str]:
        known = self.doc["parameters"] | method["parameters"]
        for name, value in arguments.items():
            if name not in known or not re.fullmatch(known[name].get("pattern", ".*"), str(value)):
                yield f"{method['id']} takes no {name}={value}"
        yield from self.faults(body, method["request"], method["id"]) if body is not None else ()
