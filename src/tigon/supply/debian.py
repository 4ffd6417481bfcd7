"""Debian's packages: apt runs here, against a copy of the host's own record of what it has."""

import contextlib
import hashlib
import json
import platform
import re
import shutil
import tarfile
import tempfile
import time
import urllib.parse
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tigon.base.errors import Failed
from tigon.base.files import working_in
from tigon.base.programs import require, run
from tigon.base.share import cache

from . import mirrors
from .mirrors import Mirror, Unreachable

SUITE = "trixie"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_LISTS_LAST_SECONDS = 86_400
_USUAL_PRIORITY = 500  # backports and the like have less


@dataclass(frozen=True)
class Repository:
    name: str
    url: str
    suite: str
    components: list[str]
    key: str  # in hexadecimal, since a key may be binary

    @property
    def key_file(self) -> str:
        armoured = b"-----BEGIN" in bytes.fromhex(self.key)
        return f"tigon-{self.name}.{'asc' if armoured else 'gpg'}"

    def line(self, keyrings: Path) -> str:
        components = [] if self.suite.endswith("/") else self.components
        return " ".join([f"deb [signed-by={keyrings / self.key_file}]", self.url, self.suite, *components])


def debian_sources(mirror: Mirror | None, suite: str = SUITE) -> list[str]:
    """Lines for sources.list. Without a mirror of the site's, they are the ones that mmdebstrap would choose."""
    if mirror:
        return mirrors.lines(mirror, suite)
    require({"mmdebstrap": "mmdebstrap", KEYRING: "debian-archive-keyring"})
    with tempfile.TemporaryDirectory() as folder:
        nothing = ["--mode=chrootless", "--variant=custom", "--skip=update,cleanup,check/chrootless"]
        run(["mmdebstrap", *nothing, f"--keyring={KEYRING}", suite, folder])
        return re.sub(r"\[.*\] ", "", Path(folder, "etc/apt/sources.list").read_text()).splitlines()


class Supply:
    def __init__(
        self, mirror: Mirror | None, repositories: Sequence[Repository], machine: str, suite: str = SUITE
    ) -> None:
        self.mirror, self.repositories, self.suite = mirror, repositories, suite
        self.offline = ""  # why the last archive was packed from old lists
        self.architecture = {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine)
        identity = [mirror and mirror["main"], [asdict(repository) for repository in repositories], machine]
        identity += [] if suite == SUITE else [suite]
        self.folder = cache() / "apt" / hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:12]
        self.debs = cache() / "debs"

    @classmethod
    def of(cls, software: Mapping[str, Any], machine: str = platform.machine(), suite: str = SUITE) -> "Supply":
        return cls(software["mirror"], [Repository(**each) for each in software["repositories"]], machine, suite)

    def require_security(self) -> None:
        """Fails if the mirror answers, and no source of security updates does. It asks until it has found one."""
        with working_in(cache() / "apt"), contextlib.suppress(Unreachable):
            self._prepare()

    def refresh(self) -> str:
        """Fetches the lists, if they have changed, and returns a digest of them."""
        with working_in(cache() / "apt"):
            self._prepare()
            try:
                self._apt("update", "--error-on=any", "-opkgCacheFile::Generate=false", *mirrors.IMPATIENT)
            except Failed as error:
                why = next((line[3:] for line in str(error).splitlines() if line.startswith("E: ")), error)
                raise Unreachable(f"The package lists could not be fetched: {why}") from None
            (self.folder / "updated").touch()
            releases = b"".join(file.read_bytes() for file in sorted(self.folder.glob("lists/*Release")))
        return hashlib.sha256(releases).hexdigest()

    def newer(self, held: Mapping[str, str], debian_only: bool = False) -> list[str]:
        """`NAME VERSION` for each later version of these packages that apt would take, by the lists that are here."""
        with working_in(cache() / "apt"), tempfile.NamedTemporaryFile("w") as status:
            for name, version in held.items():
                status.write(f"Package: {name}\nStatus: install ok installed\n")
                status.write(f"Architecture: {self.architecture}\nVersion: {version}\n\n")
            status.flush()
            options = [f"-oDir::State::status={status.name}", "-oDir::Cache::pkgcache="]
            if debian_only and self.repositories:
                options += [f"-oDir::Etc::SourceList={self.folder / 'debian.list'}", "-oDir::Cache::srcpkgcache="]
            environment = {"APT_CONFIG": str(self.folder / "apt.conf"), "LC_ALL": "C"}
            policy = run(["apt-cache", *options, "policy", *held], env=environment)
        found = []
        # Each package's versions come newest first, and *** marks the one that is held.
        for name, above in re.findall(r"^(\S+):\n((?: .*\n)*?) \*\*\* ", policy, re.MULTILINE):
            offers = re.findall(r"^ {5}(\S+) (-?\d+)$", above, re.MULTILINE)
            later = {version for version, priority in offers if int(priority) >= _USUAL_PRIORITY} - {held[name]}
            found += [f"{name} {version}" for version in later]
        return sorted(found)

    def pack(self, names: Sequence[str], dpkg_status: str, archive: Path, since: float = 0) -> list[str]:
        """Writes an archive of all that a host needs for these packages."""
        files = self.download(names, dpkg_status, since)
        with tarfile.open(archive, "w") as tar:
            for file in files:
                tar.add(self.debs / file, file.replace("%", "_"))
        return files

    def download(self, names: Sequence[str], dpkg_status: str, since: float = 0) -> list[str]:
        """The files in `debs` that a host needs for these packages, by lists no older than `since`."""
        if not shutil.which("apt-get"):
            raise Failed("The control host has no apt to fetch packages with. Set cluster_software.through: host.")
        require({KEYRING: "debian-archive-keyring"})
        with working_in(cache() / "apt"):
            self._prepare()
            (self.folder / "status").write_text(dpkg_status)
            updated = self.folder / "updated"
            fresh = updated.exists() and updated.stat().st_mtime > max(since, time.time() - _LISTS_LAST_SECONDS)
            try:
                files = self._fetch(names) if fresh else self._update_and_fetch(names)
            except Failed:
                if not fresh:
                    raise
                files = self._update_and_fetch(names)  # the mirror may have moved on from our lists
        return files

    def _prepare(self) -> None:
        made_for = self.folder / "mirror.json"
        if made_for.exists() and json.loads(made_for.read_text()) == self.mirror:
            return
        try:
            sources = debian_sources(self.mirror, self.suite)
        except Unreachable:
            if (self.folder / "apt.conf").exists():
                return
            raise
        for folder in (self.folder / "lists/partial", self.folder / "none/partial", self.debs / "partial"):
            folder.mkdir(parents=True, exist_ok=True)
        for repository in self.repositories:
            (self.folder / repository.key_file).write_bytes(bytes.fromhex(repository.key))
        lines = [
            f"deb [signed-by={KEYRING}] {line.removeprefix('deb ')} contrib non-free non-free-firmware"
            for line in sources
        ]
        (self.folder / "debian.list").write_text("\n".join([*lines, ""]))
        (self.folder / "updated").unlink(missing_ok=True)
        (self.folder / "sources.list").write_text(
            "\n".join([*lines, *(r.line(self.folder) for r in self.repositories), ""])
        )
        # None of the control host's own hooks, sources or pins may apply. Its proxy does.
        proxies = [line for line in run(["apt-config", "dump"]).splitlines() if re.match(r"Acquire::https?::", line)]
        settings = {
            "Dir::Etc": self.folder,
            "Dir::Etc::Parts": "none",
            "Dir::Etc::SourceParts": "none",
            "Dir::Etc::PreferencesParts": "none",
            "Dir::State": self.folder,
            "Dir::State::status": self.folder / "status",
            "Dir::Cache": self.folder,
            "Dir::Cache::archives": self.debs,
            "APT::Architecture": self.architecture,
            "APT::Architectures": self.architecture,
            "APT::Install-Recommends": "false",
            "APT::Sandbox::User": "root",
            "Acquire::Languages": "none",
            "Acquire::Retries": "3",
            "Debug::NoLocking": "true",
        }
        (self.folder / "apt.conf").write_text("\n".join([*proxies, *(f'{k} "{v}";' for k, v in settings.items()), ""]))
        made_for.write_text(json.dumps(self.mirror))

    def _apt(self, *arguments: str) -> str:
        return run(["apt-get", "--quiet", "--yes", *arguments], env={"APT_CONFIG": str(self.folder / "apt.conf")})

    def _update_and_fetch(self, names: Sequence[str]) -> list[str]:
        """Without a route to the mirror, the lists and packages that are already here still serve."""
        try:
            self._apt("update", "--error-on=any")
        except Failed as offline:
            try:
                files = self._fetch(names)
            except Failed as error:
                raise Failed(f"{offline}\nThe cache at {self.debs} does not suffice either. {error}") from None
            self.offline = str(offline)
        else:
            files = self._fetch(names)
        (self.folder / "updated").touch()
        return files

    def _fetch(self, names: Sequence[str]) -> list[str]:
        # Asked with an empty folder of downloads, apt names every file, not only those that it lacks.
        uris = self._apt("install", "--print-uris", f"-oDir::Cache::archives={self.folder / 'none'}", *names)
        self._apt("install", "--download-only", *names)
        files = re.findall(r"^'(\S+)' (\S+\.deb) ", uris, re.MULTILINE)
        for uri, file in files:
            if uri.startswith("file:"):  # apt reads these where they lie
                shutil.copyfile(urllib.parse.unquote(urllib.parse.urlparse(uri).path), self.debs / file)
        return [file for _, file in files]
