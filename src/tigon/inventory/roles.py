"""The site's own roles, which the inventory names."""

from collections.abc import Iterable
from pathlib import Path

from tigon.base.problems import InvalidInventory, Problem, suggestion
from tigon.site.schema.site import Site


def find_role(key: str, name: str, roles_path: Iterable[str]) -> Path:
    folders = list(dict.fromkeys(map(Path, roles_path)))
    for folder in folders:
        if (folder / name).is_dir():
            return (folder / name).resolve()
    known = sorted(role.parent.name for folder in folders for role in folder.glob("*/tasks"))
    hint = suggestion(name, known)
    where = ", ".join(map(str, folders))
    raise InvalidInventory([Problem(key, f'no role "{name}" in {where}.{hint}')])


def require_roles(site: Site, roles_path: Iterable[str]) -> None:
    """Names every role that is missing. One of a collection's is Ansible's to find, unless it is for an image."""
    on_hosts = {"cluster_software.roles": site.software.roles}
    on_hosts |= {f"cluster_pools.{name}.roles": pool.roles for name, pool in site.pools.items()}
    wanted = [(key, role) for key, roles in on_hosts.items() for role in roles if role.count(".") < 2]
    wanted += [(f"cluster_images.{name}.roles", role) for name, image in site.images.items() for role in image.roles]
    folders, problems = list(roles_path), []
    for key, role in wanted:
        try:
            find_role(key, role, folders)
        except InvalidInventory as missing:
            problems += missing.problems
    if problems:
        raise InvalidInventory(problems)
