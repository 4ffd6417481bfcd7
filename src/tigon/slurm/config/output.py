"""A requeued job keeps its earlier output, and a new job begins with an empty file.

Slurm has one setting for both, so it appends. The task prolog then empties a new batch job's files, and
cli_filter.lua has srun empty its own.
"""

from tigon.site.schema.site import Site


def _given(site: Site, key: str) -> str | None:
    return next((value for name, value in site.slurm.items() if name.lower() == key), None)


def managed(site: Site) -> bool:
    """A site that sets JobFileAppend gets just what Slurm does with it."""
    return _given(site, "jobfileappend") is None


def filters_srun(site: Site) -> bool:
    """Slurm loads one cli_filter.lua, and a site may have its own."""
    return managed(site) and "lua" not in (_given(site, "clifilterplugins") or "")


def cluster_settings(site: Site) -> dict[str, str]:
    appending = {"JobFileAppend": "1"} if managed(site) else {}
    return appending | ({"CliFilterPlugins": "lua"} if filters_srun(site) else {})
