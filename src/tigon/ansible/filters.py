"""Tigon's filters."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

from tigon.base import nodelist
from tigon.inventory.read import plain
from tigon.site import sizing
from tigon.site.schema.hardware import Hardware
from tigon.site.schema.parse import validated


def hostlist(names: Iterable[str] | str) -> str:
    return nodelist.fold(nodelist.expand(names) if isinstance(names, str) else map(str, names))


def hostlist_expand(expression: str | Iterable[str]) -> list[str]:
    return nodelist.expand(expression if isinstance(expression, str) else ",".join(expression))


def vm_sizes(
    host: Mapping[str, Any], reserve: Mapping[str, Any] | None = None, flavours: Mapping[str, Any] | None = None
) -> list[dict[str, Any]]:
    requests = {
        name: validated(sizing.FlavourRequest, plain(f), f"flavours.{name}") for name, f in (flavours or {}).items()
    }
    hardware, kept = validated(Hardware, plain(host), "host"), validated(sizing.Reserve, plain(reserve), "reserve")
    return [asdict(flavour) for flavour in sizing.flavours(hardware, kept, requests)]
