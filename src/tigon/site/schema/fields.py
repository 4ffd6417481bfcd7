"""The kinds of value that an inventory holds. None of them can break out of a line in a configuration file."""

import ipaddress
import posixpath
import re
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator

from tigon.base import nodelist
from tigon.base.units import parse_duration, parse_moment, parse_seconds, parse_size

T = TypeVar("T")


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _blank_is_absent(cls, value: Any) -> Any:
        """A key with nothing after its colon says nothing."""
        if isinstance(value, dict):
            known = {field.alias or name for name, field in cls.model_fields.items()}
            return {key: item for key, item in value.items() if item is not None or key not in known}
        return {} if value is None else value


def one_line(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError(f"expected text, not {value!r:.60}. If it is text, put it in quotes.")
    text = str(value)
    if len(text) > 16_384:
        raise ValueError("is longer than 16,384 characters")
    if re.search(r"[\n\r\x85\u2028\u2029]", text):
        raise ValueError(f"{text[:60]!r} holds a line break")
    if re.search(r"[\x00-\x1f\x7f]", text):
        raise ValueError(f"{text[:60]!r} holds a control character")
    return text.strip()


def matching(pattern: str, what: str) -> Callable[[object], str]:
    compiled = re.compile(pattern, re.ASCII)

    def check(value: object) -> str:
        text = one_line(value)
        if not compiled.fullmatch(text):
            raise ValueError(f"{text[:80]!r} is not {what}")
        return text

    return check


def _listed(value: object) -> object:
    """`a, b` and `a` mean the same as `[a, b]` and `[a]`."""
    if isinstance(value, str):
        return [item for item in re.split(r"[, ]+", one_line(value)) if item]
    return [value] if isinstance(value, int) else value


def switch(value: object) -> object:
    """For a section that `true` turns on with its defaults."""
    return {} if value is True else None if value is False else value


def _lines(value: object) -> object:
    return [line for line in value.splitlines() if line.strip()] if isinstance(value, str) else value


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {str(value).lower()}")
    return value


def _nodes(value: object) -> list[str]:
    return nodelist.expand(",".join(map(one_line, value if isinstance(value, list) else [value])))


def _subnet(value: object) -> str:
    text = one_line(value)
    try:
        network = ipaddress.IPv4Interface(text).network
    except ValueError:
        network = None
    if network is None or "/" not in text:
        raise ValueError(f"{text!r} is not an IPv4 subnet, such as 10.10.0.0/16")
    return str(network)


def _address(value: object) -> str:
    text = one_line(value)
    try:
        return str(ipaddress.IPv4Address(text))
    except ValueError:
        raise ValueError(f"{text!r} is not an IPv4 address, such as 10.10.0.53") from None


def _accepts(title: str, *types: str) -> WithJsonSchema:
    return WithJsonSchema({"format": title, "type": list(types)})


_name = matching(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}", "a name: use up to 64 letters, digits, dots, - and _")
_path = matching(r"/[A-Za-z0-9_./+-]*", "an absolute path of letters, digits, dots, +, - and _")
_login = matching(r"[a-z_][a-z0-9_.-]{0,31}", "a login name: use up to 32 lower-case letters, digits, dots, - and _")
_cluster = matching(
    r"[A-Za-z][A-Za-z0-9_-]{0,39}", "a cluster name: use a letter, then up to 39 letters, digits, - and _"
)
_package = matching(r"[a-z0-9][a-z0-9+.-]*[a-z0-9+]", "the name of a Debian package")
_ssh_key = matching(
    r"(\S.* )?(ssh|ecdsa|sk)-\S+ AAAA[A-Za-z0-9+/=]+( .*)?", "an SSH public key (a line of a .pub file)"
)

AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Text = Annotated[str, BeforeValidator(one_line)]
Word = Annotated[str, BeforeValidator(matching(r"[^\s#\"'\\]+", "one word, with no space, quote, \\ or #"))]
Name = Annotated[str, BeforeValidator(_name)]
LowerName = Annotated[Name, AfterValidator(str.lower)]  # Slurm's accounting folds case
ClusterName = Annotated[str, BeforeValidator(_cluster), AfterValidator(str.lower)]
Login = Annotated[str, BeforeValidator(_login)]
Package = Annotated[str, BeforeValidator(_package)]
SshKey = Annotated[str, BeforeValidator(lambda key: _ssh_key(key.strip() if isinstance(key, str) else key))]
AbsolutePath = Annotated[str, BeforeValidator(_path), AfterValidator(lambda path: posixpath.normpath("/." + path))]
Subnet = Annotated[str, BeforeValidator(_subnet), _accepts("subnet", "string")]
Address = Annotated[str, BeforeValidator(_address), _accepts("address", "string")]
Count = Annotated[int, Field(ge=0, le=nodelist.MAX_NODES), BeforeValidator(_not_boolean)]
Positive = Annotated[int, Field(ge=1, le=nodelist.MAX_NODES), BeforeValidator(_not_boolean)]
Number = Annotated[int, Field(ge=0, lt=2**31), BeforeValidator(_not_boolean)]
UnixId = Annotated[int, Field(ge=1000, lt=2**31), BeforeValidator(_not_boolean)]
GresName = Annotated[str, BeforeValidator(matching(r"\w+(:[\w.+-]+){0,2}", "the name of a resource, or NAME:TYPE"))]
GresCount = Annotated[str, BeforeValidator(matching(r"\d{1,18}[KMGTPkmgtp]?", "a count, such as 400 or 4G"))]
Size = Annotated[int, BeforeValidator(parse_size), _accepts("size", "string", "integer")]
Duration = Annotated[int, BeforeValidator(parse_duration), _accepts("duration", "string")]
Seconds = Annotated[int, Field(lt=2**31), BeforeValidator(parse_seconds), _accepts("duration", "string")]
Moment = Annotated[str, BeforeValidator(parse_moment), _accepts("date and time", "string")]
Nodes = Annotated[list[str], BeforeValidator(_nodes), _accepts("node list", "string", "array")]
Several = Annotated[list[T], BeforeValidator(_listed)]
Lines = Annotated[list[T], BeforeValidator(_lines)]


def _setting(value: object) -> str:
    if isinstance(value, bool):
        return "YES" if value else "NO"
    text = ",".join(map(_setting, value)) if isinstance(value, list) else one_line(_float_as_text(value))
    if not text or re.search(r'["\\]', text):
        raise ValueError(f"{text[:60]!r} cannot stand in slurm.conf: it is empty, or holds a quote or a backslash")
    return text


def _float_as_text(value: object) -> object:
    return str(value) if isinstance(value, float) else value


Settings = dict[
    Annotated[str, BeforeValidator(matching(r"[A-Za-z][A-Za-z0-9]*", "the name of a Slurm setting"))],
    Annotated[str, BeforeValidator(_setting), _accepts("value", "string", "number", "boolean", "array")],
]
