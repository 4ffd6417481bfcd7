"""Where a site that has its own Debian mirror gets each suite, the one with security updates included."""

import tempfile
from pathlib import Path
from typing import TypedDict

from tigon.base.errors import Failed
from tigon.base.programs import run

DEBIAN = "http://deb.debian.org/debian"
SECURITY = "http://security.debian.org/debian-security"
# Without a route, apt would wait for minutes.
IMPATIENT = ("-oAcquire::Retries=0", "-oAcquire::http::Timeout=10", "-oAcquire::https::Timeout=10")


class Mirror(TypedDict):
    main: str
    security: str | None


class Unreachable(Failed):
    """A source of packages did not answer. What was fetched before may still serve."""


def lines(mirror: Mirror, suite: str) -> list[str]:
    """For sources.list."""
    main = [f"deb {mirror['main']} {each} main" for each in (suite, f"{suite}-updates")]
    if mirror["security"] == "none":
        return main
    return [*main, f"deb {mirror['security'] or _find_security(mirror['main'], suite)} {suite}-security main"]


def _find_security(main: str, suite: str) -> str:
    """It is an archive of its own, which a mirror of /debian usually has at /debian-security."""
    places = [f"{main.rstrip('/')}-security", main, SECURITY]
    if not _has(main, suite):
        raise Unreachable(f"The mirror {main} does not answer, or lacks {suite}.")
    for place in places:
        if _has(place, f"{suite}-security"):
            return place
    raise Failed(
        f"Debian's security updates, the suite {suite}-security, are at none of {', '.join(places)}. "
        "Set cluster_software.security_mirror to a mirror that has them, or to `none` to go without."
    )


def _has(url: str, suite: str) -> bool:
    """Asked through apt, so that its proxy applies."""
    with tempfile.TemporaryDirectory() as folder:
        for name in ("InRelease", "Release"):
            asked = ["download-file", f"{url.rstrip('/')}/dists/{suite}/{name}", str(Path(folder, name))]
            try:
                run(["/usr/lib/apt/apt-helper", *IMPATIENT, "-oAPT::Sandbox::User=root", *asked])
            except Failed:
                continue
            return True
    return False
