"""Asks for the servers of nodes that start. Each launch is written down first."""

import secrets
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from tigon.base.errors import Unreadable
from tigon.clouds.protocol import BATCH, Cause, Cloud, CloudError, Order, Purchase, Seller
from tigon.slurm.jobs import Job
from tigon.spot.buyer import Buyer

from .calls import Call
from .ledger import Ledger
from .model import Launch, Pool, World

UserData = Callable[[str, str], str]  # from a cloud, and the token of servers that are made together


@dataclass
class Launcher:
    world: World
    clouds: Mapping[str, Cloud]
    ledger: Ledger
    user_data: UserData
    image: Callable[[str, Pool], str]
    clock: Callable[[], float]
    tell: Callable[[str, str], None]
    buyer: Buyer | None

    def rounds(self, nodes: Sequence[str], jobs: Iterable[Job]) -> Iterator[Iterator[Call]]:
        """Small jobs' nodes go first, or a job that can never fit would take what room there is at every try."""
        size: Counter[str] = Counter()
        for job in jobs:
            size.update(dict.fromkeys(job.nodes, len(job.nodes) - 1) if job.state == "CONFIGURING" else {})
        names = sorted(nodes, key=size.__getitem__)
        yield self._calls([name for name in names if not size[name]])
        yield self._calls([name for name in names if size[name]])

    def _calls(self, nodes: Sequence[str]) -> Iterator[Call]:
        pool_of = {node: pool for pool in self.world.pools.values() for node in pool.nodes}
        alike: dict[tuple[str, str, Purchase], list[str]] = defaultdict(list)
        for node, pool in ((node, pool_of[node]) for node in nodes):
            if pool.market and self.buyer:
                alike[pool.name, self.image(node, pool), self.buyer.pick(node).purchase].append(node)
            else:
                yield self._call(pool, [node], self.image(node, pool), None)
        for (name, image, purchase), names in alike.items():
            for first in range(0, len(names), BATCH):
                try:
                    yield self._call(self.world.pools[name], names[first : first + BATCH], image, purchase)
                except Unreadable:
                    return  # the next pass says why

    def _call(self, pool: Pool, nodes: Sequence[str], image: str, purchase: Purchase | None) -> Call:
        now, cloud = self.clock(), self.clouds[pool.cloud]
        launches = [Launch(secrets.token_hex(8), node, pool.name, pool.cloud, pool.flavour, now) for node in nodes]
        if purchase and self.buyer:
            self.buyer.order(self.world, launches)
        token = secrets.token_urlsafe(32)
        with self.ledger.together():
            for launch in launches:
                self.ledger.add(launch, now + pool.boot_seconds, token)
        user_data = self.user_data(pool.cloud, token)
        orders = [Order(e.node, e.id, pool.flavour, image, user_data, pool.shared, purchase) for e in launches]
        how = f": {purchase.type} in {purchase.zone}, {'spot' if purchase.spot else 'on demand'}" if purchase else ""

        def done(answer: list[str] | CloudError) -> None:
            made, error = ([], answer) if isinstance(answer, CloudError) else (answer, None)
            error = error or CloudError(Cause.CAPACITY, "the cloud made only part of the batch")
            with self.ledger.together():
                for launch, server in zip(launches, made, strict=False):
                    self.ledger.update(launch, server=server)
                    self.tell(launch.node, f"server {server} asked for{how}")
                for launch in launches[len(made) :]:
                    self.ledger.update(launch, cause=error.cause.value, error=str(error))
                    if error.cause is Cause.UNANSWERED:
                        self.tell(launch.node, f"the request for its server got no answer: {error}")
                    elif purchase:
                        self.tell(launch.node, f"{error.cause.value}{how}")

        ask: Callable[[], Any] = (
            partial(cloud.buy, orders) if isinstance(cloud, Seller) else lambda: [cloud.create(orders[0])]
        )
        return ask, done
