"""What is spent and promised, and whether more fits. Values in, values out.

Each payer answers for the whole of every node that it has a job on, until that job's limit and the node's idle time
have passed. That is what it pays if the others leave.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from .terms import Budget

_LONGEST_MONTH = 31 * 86400


class Lease(NamedTuple):
    price: float  # of an hour
    until: float


class Sums(NamedTuple):
    per_hour: float = 0
    this_month: float = 0
    next_month: float = 0


def month(now: float) -> tuple[datetime, datetime]:
    first = datetime.fromtimestamp(now, UTC).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    return first, (first + timedelta(days=32)).replace(day=1)


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if round(amount, 2) == amount or amount >= 1 else f"${amount:.3g}"


def named(payer: str, period: str, cap: float) -> str:
    whose = f"account {payer}'s" if payer else "the cluster's"
    return f"{whose} cap of {dollars(cap)} {'an hour' if period == 'per_hour' else 'a month'}"


class Promises:
    def __init__(self, budget: Budget, by_account: Mapping[str, float], now: float) -> None:
        self.budget, self.now, self._turn = budget, now, month(now)[1].timestamp()
        self.spent: dict[str, float] = defaultdict(float)  # in this month
        for account, amount in by_account.items():
            for payer in budget.payers(account):
                self.spent[payer] += amount
        self.sums: dict[str, Sums] = defaultdict(Sums)
        self._leases: dict[tuple[str, str], Lease] = {}

    def _cost(self, lease: Lease) -> Sums:
        this = max(min(lease.until, self._turn) - self.now, 0)
        following = min(max(lease.until - self._turn, 0), _LONGEST_MONTH)
        return Sums(lease.price, lease.price * this / 3600, lease.price * following / 3600)

    def _with(self, payer: str, wanted: Mapping[str, Lease]) -> Sums:
        sums = self.sums[payer]
        for node, lease in wanted.items():
            held = self._leases.get((payer, node), Lease(0, 0))
            if lease.until > held.until:
                parts = zip(sums, self._cost(lease), self._cost(held), strict=True)
                sums = Sums(*(total + new - old for total, new, old in parts))
        return sums

    def passed(self, account: str, wanted: Mapping[str, Lease]) -> str:
        """The cap that these nodes could pass, if any."""
        for payer in self.budget.payers(account):
            sums = self._with(payer, wanted)
            monthly = max(self.spent[payer] + sums.this_month, sums.next_month)
            for period, amount in (("per_month", monthly), ("per_hour", sums.per_hour)):
                if (cap := self.budget.cap(payer, period)) is not None and amount > cap + 1e-9:
                    return named(payer, period, cap)
        return ""

    def make(self, account: str, wanted: Mapping[str, Lease]) -> None:
        for payer in self.budget.payers(account):
            self.sums[payer] = self._with(payer, wanted)
            for node, lease in wanted.items():
                self._leases[payer, node] = max(lease, self._leases.get((payer, node), lease), key=lambda e: e.until)

    def used_up(self, payers: Iterable[str], seconds: float) -> str:
        """A monthly cap that the running nodes reach within this time. Prices can rise, and traffic is not foreseen."""
        for payer in payers:
            cap, ahead = self.budget.cap(payer, "per_month"), min(seconds, self._turn - self.now)
            if cap is not None and self.spent[payer] + self.sums[payer].per_hour * ahead / 3600 > cap:
                return named(payer, "per_month", cap)
        return ""
