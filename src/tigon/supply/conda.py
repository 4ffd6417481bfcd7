"""Programs that Debian lacks, from conda-forge, as an archive that unpacks into one folder on a host."""

import asyncio
import hashlib
import tempfile
from pathlib import Path

from tigon.base.errors import Failed
from tigon.base.files import working_in
from tigon.base.programs import run
from tigon.base.share import cache

_GLIBC = "2.41"  # Debian 13's


def bundle(spec: str, prefix: str, machine: str) -> Path:
    folder = cache() / "bundles"
    archive = folder / f"{hashlib.sha256(f'{spec} {prefix} {machine}'.encode()).hexdigest()[:12]}.tar"
    with working_in(folder):
        if not archive.exists():
            with tempfile.TemporaryDirectory(dir=folder) as work:
                try:
                    asyncio.run(_install(spec, prefix, machine, Path(work)))
                except Exception as error:  # rattler's errors have no common base
                    raise Failed(f"{spec} is not in {folder}, and conda-forge did not supply it: {error}") from None
                unused = ["--exclude=./include", "--exclude=./share/man", "--exclude=./share/doc", "--exclude=*.a"]
                run(
                    [
                        "tar",
                        "--create",
                        "--mode=go=u-w",
                        *unused,
                        "--file",
                        f"{work}/all.tar",
                        "-C",
                        f"{work}/root",
                        ".",
                    ]
                )
                Path(work, "all.tar").rename(archive)
    return archive


async def _install(spec: str, prefix: str, machine: str, work: Path) -> None:
    import rattler

    platform = rattler.Platform("linux-aarch64" if machine == "aarch64" else "linux-64")
    system = {"__unix": "0", "__linux": "6.1", "__glibc": _GLIBC}
    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=work / "index"),
        platforms=[platform, rattler.Platform("noarch")],
        virtual_packages=[
            rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
            for name, version in system.items()
        ],
    )
    await rattler.install(
        records,
        work / "root",
        cache_dir=work / "packages",
        platform=platform,
        show_progress=False,
        alternative_target_prefix=prefix,
    )
