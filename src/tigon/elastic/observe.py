"""Asks Slurm, every cloud and the ledger what they have."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace

from tigon.clouds.protocol import Cloud, CloudError, PartlyAnswered, Server, State
from tigon.slurm.nodes import Node

from .ledger import Ledger
from .model import Launch, Pool, Silence, Standing, World

_PATIENCE_SECONDS = 3  # with several clouds, one that hangs must not hold up the rest


def _listing(cloud: Cloud, expected: list[Launch]) -> tuple[list[Server], str]:
    """With why it may lack others than those expected."""
    try:
        servers, partly = cloud.servers(), ""
    except PartlyAnswered as error:
        servers, partly = error.found, str(error)
    listed, answers = {server.id for server in servers}, True
    for launch in (launch for launch in expected if launch.server not in listed):
        try:
            servers += filter(None, [cloud.server(launch.server)] if answers else ())
        except CloudError:
            answers = False  # each of the others might take as long to fail
        servers += [] if answers else [Server(launch.server, launch.node, launch.id, State.UNKNOWN)]
    return servers, partly


class Observer:
    def __init__(self, clouds: Mapping[str, Cloud], ledger: Ledger, clock: Callable[[], float]) -> None:
        self.clouds, self.ledger, self.clock = clouds, ledger, clock
        self.threads = ThreadPoolExecutor(max(len(clouds), 1))
        self.asked: dict[str, Future[tuple[list[Server], str]]] = {}
        self.partly: dict[str, str] = {}
        self.expected: dict[str, set[str]] = {}

    def world(self, pools: Mapping[str, Pool], shown: Mapping[str, Node]) -> World:
        """`shown` has Slurm's nodes. They are read first, so a server that Slurm has heard from is in the lists."""
        now, launches = self.clock(), self.ledger.launches()
        servers = self._servers(launches, now)
        nodes = {name: node for name, node in shown.items() if "CLOUD" in node.flags}
        self._remember_servers(launches, servers)
        standings, partly = self._standings(launches, nodes), {n: self.partly[n] for n in servers if self.partly[n]}
        return World(now, pools, nodes, servers, launches, standings, self.ledger.silences(), partly)

    def _servers(self, launches: Mapping[str, Launch], now: float) -> dict[str, list[Server]]:
        made = {name: {e.server for e in launches.values() if e.cloud == name and e.server} for name in self.clouds}
        for name in self.clouds.keys() - self.asked.keys():
            self.expected[name], expected = (
                made[name],
                [each for each in launches.values() if each.server in made[name]],
            )
            self.asked[name] = self.threads.submit(_listing, self.clouds[name], expected)
        wait(self.asked.values(), timeout=_PATIENCE_SECONDS if len(self.clouds) > 1 else None)
        servers, silences = {}, self.ledger.silences()
        for name in [name for name, future in self.asked.items() if future.done()]:
            try:
                servers[name], self.partly[name] = self.asked.pop(name).result()
            except CloudError as error:
                self.ledger.set_silence(name, Silence(silences[name].since if name in silences else now, str(error)))
        for name in silences.keys() & servers.keys():
            self.ledger.set_silence(name, None)
        # A list that was asked for before a server was made may rightly lack it.
        return {
            name: found for name, found in servers.items() if made[name] <= self.expected[name] | {s.id for s in found}
        }

    def _remember_servers(self, launches: dict[str, Launch], servers: Mapping[str, list[Server]]) -> None:
        """The id, in case the answer to the request was lost, and the one address from which it may join."""
        for server in (server for listed in servers.values() for server in listed):
            launch = launches.get(server.node)
            if not launch or launch.id != server.launch or launch.server not in ("", server.id):
                continue
            address = launch.address if launch.joined else server.address or launch.address
            if (launch.server, launch.address) != (server.id, address):
                self.ledger.update(launch, server=server.id, address=address)
                launches[server.node] = replace(launch, server=server.id, address=address)

    def _standings(self, launches: Mapping[str, Launch], nodes: Mapping[str, Node]) -> dict[str, Standing]:
        """A pool is well again once a node that was asked for after its last failure works."""
        standings = self.ledger.standings()
        for launch in launches.values() if standings else ():
            standing, node = standings.get(launch.pool), nodes.get(launch.node)
            if standing and node and launch.joined and launch.created > standing.failed_at and node.works:
                self.ledger.set_standing(launch.pool, None)
                del standings[launch.pool]
        return standings
