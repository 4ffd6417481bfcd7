"""The syntax that Slurm's configuration files share."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from tigon.base.problems import Problem

_PAIR = re.compile(r'\s*([\w.-]+)\s*=\s*(?:"([^"]*)"|(\S*))(?:\s|$)')
_INCLUDE = re.compile(r'include\s+"?([^"]+)"?$', re.IGNORECASE)

# Takes the name in an Include line and the file that has the line. Gives a file's name and text, or raises OSError.
Opener = Callable[[str, str], tuple[str, str]]


@dataclass(frozen=True)
class Line:
    place: str  # FILE:NUMBER
    pairs: tuple[tuple[str, str], ...]

    @property
    def kind(self) -> str:
        return self.pairs[0][0].lower()

    @property
    def values(self) -> dict[str, str]:
        """By keys in lower case."""
        return {key.lower(): value for key, value in self.pairs}


def pairs(values: Mapping[str, object]) -> Iterator[str]:
    for name, value in values.items():
        if value is not None:
            text = str(value).replace("#", r"\#")
            yield f'{name}="{text}"' if re.search(r"\s", text) or not text else f"{name}={text}"


def lines(
    name: str, text: str, problems: list[Problem], opener: Opener | None = None, above: tuple[str, ...] = ()
) -> Iterator[Line]:
    """Without an opener, Include lines are passed over. What cannot be read is added to `problems`."""
    for number, whole in _joined(text):
        place = f"{name}:{number}"
        if include := _INCLUDE.match(whole):
            try:
                if opener:
                    other, content = opener(include[1], name)
                    if other in (*above, name):
                        raise OSError("it includes itself")
                    yield from lines(other, content, problems, opener, (*above, name))
            except OSError as error:
                problems.append(Problem(place, f"cannot include {include[1]}: {error}"))
            continue
        found, at = [], 0
        while pair := _PAIR.match(whole, at):
            found.append((pair[1], (pair[2] or pair[3] or "").replace(r"\#", "#")))
            at = pair.end()
        if at < len(whole):
            problems.append(Problem(place, f"expected NAME=VALUE, not {whole[at:].strip()[:40]!r}"))
        else:
            yield Line(place, tuple(found))


def _joined(text: str) -> Iterator[tuple[int, str]]:
    """Each line without its comment and with its continuations, and the number that it begins at."""
    parts: list[str] = []
    for number, raw in enumerate([*text.split("\n"), ""], 1):
        line = re.split(r"(?<!\\)#", raw, maxsplit=1)[0].rstrip()
        parts.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            if whole := "".join(parts).strip():
                yield number - len(parts) + 1, whole
            parts = []
