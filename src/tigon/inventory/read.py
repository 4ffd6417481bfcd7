"""From Ansible's own view of an inventory to a checked Cluster."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.parsing.vault import EncryptedString
from ansible.template import Templar
from ansible.vars.plugins import get_vars_from_inventory_sources

from tigon.base.problems import InvalidInventory, Problem, some
from tigon.site.checks.inventory import validate
from tigon.site.cluster import Inventory
from tigon.site.schema.parse import PREFIX, is_ours
from tigon.site.schema.site import Site

from .files import site_files
from .source import Source

MAX_VALUES = 2_000_000  # YAML's aliases can make a small file stand for billions


def read(variables: Any) -> Source:
    """`variables` is Ansible's VariableManager. The cluster's variables are those that its controller sees."""
    inventory, loader = variables._inventory, variables._loader
    if not inventory.hosts:
        raise InvalidInventory([Problem("", "it has no hosts")])
    groups = {str(name): [str(host) for host in hosts] for name, hosts in inventory.get_groups_dict().items()}
    controller = inventory.hosts[(groups.get("controller") or groups["all"])[0]]
    seen = variables.get_vars(host=controller, include_hostvars=False)
    folder = Path(seen.get("inventory_dir") or ".").resolve()
    templar, problems, values = Templar(loader, seen), [], {}
    alike = [str(key) for key in filter(_has_our_prefix, seen)]
    ours = list(filter(is_ours, alike))
    for key in ours:
        try:
            _count(seen[key], iter(range(MAX_VALUES)))
            values[str(key)] = plain(templar.template(seen[key]))
        except (StopIteration, RecursionError):
            problems.append(Problem(key, f"holds itself, or more than {MAX_VALUES:,} values"))
        except AnsibleError as error:
            problems.append(Problem(key, str(error).splitlines()[0]))

    own = {str(name): _own_variables(inventory, loader, host) for name, host in inventory.hosts.items()}
    addresses = {name: str(v["ansible_host"]) for name, v in own.items() if isinstance(v.get("ansible_host"), str)}
    machines = {
        name: plain({key: v.get(key) for key in ("mac", "interfaces")}) for name, v in own.items() if "mac" in v
    }
    others = {name: _own_variables(inventory, loader, group) for name, group in inventory.groups.items()}
    elsewhere = {name: v for name, v in (own | others).items() if controller.name not in groups.get(name, [name])}
    problems += _misplaced(elsewhere, seen)

    files: dict[str, bytes] = {}
    described = Inventory(values, groups, addresses, machines, [key for key in alike if key not in ours])
    cluster = validate(described, problems, lambda site: site_files(site, folder, files))
    return Source(cluster, folder, files)


def _has_our_prefix(key: object) -> bool:
    return isinstance(key, str) and key.lower().startswith(PREFIX)


def _own_variables(inventory: Any, loader: Any, entity: Any) -> dict[str, Any]:
    """Only what is set on this host or group itself, which is far quicker than all that it inherits."""
    return {**entity.vars, **get_vars_from_inventory_sources(loader, inventory._sources, [entity], "task")}


def _misplaced(elsewhere: Mapping[str, Mapping[str, Any]], seen: Mapping[str, Any]) -> Iterator[Problem]:
    places: dict[str, list[str]] = {}
    for name, variables in elsewhere.items():
        for key in filter(_has_our_prefix, variables):
            if key not in seen or seen[key] != variables[key]:
                places.setdefault(key, []).append(name)
    known = {field.alias for field in Site.model_fields.values()}
    for key, names in places.items():
        if key in known:
            where = f"is set for {some(names)}, where it has no effect"
            yield Problem(key, f"{where}. Set it for the group all, or for controller.")


def _count(value: object, allowance: Iterator[int]) -> None:
    next(allowance)
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            _count(item, allowance)


def plain(value: object) -> Any:
    """Without Ansible's subclasses, and decrypted."""
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, str | EncryptedString):
        return "".join(str(value))
    for kind in (bool, int, float):
        if isinstance(value, kind):
            return kind(value)
    return value
