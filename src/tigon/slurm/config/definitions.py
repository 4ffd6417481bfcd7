"""The nodes and partitions that a slurm.conf defines, as slurmctld reads them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from tigon.base.nodelist import MAX_NODES, expand
from tigon.base.problems import Problem, some

from .syntax import Line, lines

_OLD_SPELLINGS = {"feature": "features", "procs": "cpus", "shared": "oversubscribe"}
_FOR_EACH_NODE = ("nodeaddr", "nodehostname", "bcastaddr")
_NUMBERS = ("boards", "sockets", "socketsperboard", "corespersocket", "threadspercore", "cpus", "realmemory")


@dataclass(frozen=True)
class Node:
    place: str
    values: dict[str, str]  # by keys in lower case
    gres: list[Line] = field(default_factory=list)

    @property
    def features(self) -> list[str]:
        return [name for name in self.values.get("features", "").split(",") if name]

    @property
    def layout(self) -> tuple[int, int, int, int]:
        """Sockets, cores on each, threads in each, and CPUs, with Slurm's guesses for those not given."""
        given = {key: max(int(self.values[key]), 1) for key in _NUMBERS if key in self.values}
        boards, cores, threads = (given.get(key, 1) for key in ("boards", "corespersocket", "threadspercore"))
        cpus = given.get("cpus", 0)
        guess = cpus // (cores * threads) if cpus and not cpus % (cores * threads) else boards
        sockets = boards * given["socketsperboard"] if "socketsperboard" in given else given.get("sockets", guess)
        return sockets, cores, threads, cpus if cpus in (sockets, sockets * cores) else sockets * cores * threads


@dataclass(frozen=True)
class Partition:
    place: str
    values: dict[str, str]
    nodes: list[str]


@dataclass
class Definitions:
    settings: list[tuple[str, str, str]] = field(default_factory=list)  # place, name, value
    nodes: dict[str, Node] = field(default_factory=dict)
    partitions: dict[str, Partition] = field(default_factory=dict)
    spelling: dict[str, str] = field(default_factory=dict)  # of the keys in node and partition lines


def from_files(files: Mapping[str, str]) -> Definitions:
    """For a controller's own files. What cannot be read is left out."""
    slurm_conf, gres_conf = (lines(name, files.get(name, ""), []) for name in ("slurm.conf", "gres.conf"))
    return read(slurm_conf, gres_conf, [])


def read(slurm_conf: Iterable[Line], gres_conf: Iterable[Line], problems: list[Problem]) -> Definitions:
    result, sets, partitions = Definitions(), [], []
    defaults: dict[str, dict[str, str]] = {"nodename": {}, "partitionname": {}}
    for line in slurm_conf:
        if line.kind in defaults:
            result.spelling |= {key.lower(): key for key, _ in line.pairs}
            name, values = line.pairs[0][1], {_OLD_SPELLINGS.get(k, k): v for k, v in line.values.items()}
            del values[line.kind]
            if name.upper() == "DEFAULT":
                defaults[line.kind] |= values
            elif line.kind == "nodename":
                _add_nodes(result.nodes, line.place, name, defaults[line.kind] | values, problems)
            else:
                partitions.append((line.place, name, defaults[line.kind] | values))
        elif line.kind == "nodeset":
            sets.append(line)
        elif line.kind in ("downnodes", "frontendname"):
            result.settings.append((line.place, *line.pairs[0]))
        else:
            result.settings += [(line.place, *pair) for pair in line.pairs]

    named = {"ALL": list(result.nodes)}
    for line in sets:
        featured = [name for name, node in result.nodes.items() if line.values.get("feature") in node.features]
        listed = _members(line.place, line.values.get("nodes", ""), result.nodes, {"ALL": named["ALL"]}, problems)
        named[line.pairs[0][1]] = listed + featured
    for place, name, values in partitions:
        if name in result.partitions:
            problems.append(Problem(place, f"the partition {name} is also defined at {result.partitions[name].place}"))
        members = _members(place, values.pop("nodes", ""), result.nodes, named, problems)
        result.partitions[name] = Partition(place, values, members)
    for line in gres_conf:
        if "name" in line.values:
            owners = expanded(line.place, line.values["nodename"], problems) if "nodename" in line.values else None
            for name in result.nodes if owners is None else result.nodes.keys() & owners:
                result.nodes[name].gres.append(line)
    return result


def expanded(place: str, expression: str, problems: list[Problem]) -> list[str]:
    try:
        return expand(expression)
    except ValueError as error:
        problems.append(Problem(place, str(error)))
        return []


def _add_nodes(nodes: dict[str, Node], place: str, names: str, values: dict[str, str], problems: list[Problem]) -> None:
    listed = expanded(place, names, problems)
    if len(nodes) + len(listed) > MAX_NODES:
        problems.append(Problem(place, f"there are more than {MAX_NODES:,} nodes"))
        return
    for key in (*_NUMBERS, "weight", "tmpdisk"):
        if key in values and not (values[key].isascii() and values[key].isdigit() and len(values[key]) < 19):
            problems.append(Problem(place, f"{key} must be a number, not {values.pop(key)[:40]!r}"))
    own = {}
    for key in filter(values.__contains__, _FOR_EACH_NODE):
        text = values[key]
        own[key] = expanded(place, text, problems) if "[" in text else text.split(",")
        if len(own[key]) == 1 and "port" in values:  # several daemons on one machine
            own[key] *= len(listed)
        if len(own[key]) < len(listed):
            problems.append(Problem(place, f"{key} gives {len(own.pop(key))} addresses for {len(listed)} nodes"))
    if twice := [name for name in listed if name in nodes]:
        problems.append(Problem(place, f"{some(twice)}: already defined at {nodes[twice[0]].place}"))
    for index, name in enumerate(listed):
        nodes[name] = Node(place, values | {key: each[index] for key, each in own.items()})


def _members(
    place: str, expression: str, nodes: Mapping[str, Node], sets: Mapping[str, list[str]], problems: list[Problem]
) -> list[str]:
    listed = sets["ALL"] if expression.upper() == "ALL" else expanded(place, expression, problems)
    members = list(dict.fromkeys(member for name in listed for member in sets.get(name, [name])))
    if unknown := [name for name in members if name not in nodes]:
        problems.append(Problem(place, f"it names {some(unknown)}, which no NodeName or NodeSet line defines"))
    return [name for name in members if name in nodes]
