"""The parts of this package that hosts run."""

from collections.abc import Iterable

from tigon.share import PACKAGE


def package_files(patterns: Iterable[str]) -> list[dict[str, str]]:
    return [
        {"path": f"/usr/local/lib/tigon/tigon/{path.relative_to(PACKAGE)}", "content": path.read_text()}
        for pattern in patterns
        for path in sorted(PACKAGE.glob(pattern))
    ]
