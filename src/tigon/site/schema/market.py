"""The keys for buying nodes from AWS and Google, and for what may be spent on them."""

import json
import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, SecretStr, model_validator

from .fields import AbsolutePath, AnyCase, LowerName, Name, Seconds, Section, Several, Size, Word, matching


def _dollars(value: object) -> object:
    """`$1,500` is 1500. `1,5` is refused, since it may mean one and a half."""
    if isinstance(value, str) and re.fullmatch(r"\$? ?(\d+|[1-9]\d{0,2}(,\d{3})+)?(\.\d+)?", value.strip(), re.ASCII):
        value = re.sub(r"[$, ]", "", value) or value
        return float(value) if value.strip("$ ") else value
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError(f"{value!r:.40} is not an amount of US dollars, such as 1500 or 0.19")
    return value


def _key_file(value: object) -> str:
    try:
        key = json.loads(value.removeprefix("\ufeff")) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        key = None
    wanted = ("project_id", "client_email", "private_key", "token_uri")
    if not isinstance(key, dict) or not all(isinstance(key.get(name), str) for name in wanted):
        raise ValueError(f"is not the JSON of a service account's key, with {', '.join(wanted)}")
    return json.dumps({name: key[name] for name in (*wanted, "private_key_id") if isinstance(key.get(name), str)})


Dollars = Annotated[float, Field(ge=0, le=1e9, allow_inf_nan=False), BeforeValidator(_dollars)]
Price = Annotated[Dollars, Field(gt=0)]
ServiceAccount = Annotated[SecretStr, BeforeValidator(_key_file)]
Url = Annotated[str, BeforeValidator(matching(r"https?://[\w.-]+(:\d{1,5})?/?", "an address such as http://HOST:PORT"))]
S3Folder = Annotated[
    str, BeforeValidator(matching(r"s3://[a-z0-9][a-z0-9.-]{2,62}(/[\w.=+-]+)*/?", "a folder such as s3://bucket/set"))
]
Role = Annotated[str, BeforeValidator(matching(r"arn:aws[\w-]*:iam::\d{12}:role/[\w+=,.@/-]+", "the ARN of a role"))]


class AccessKey(Section):
    id: Word
    """The key's id."""
    secret: SecretStr
    """Its secret. Keep it in Vault."""


class Rates(Section):
    disk: Dollars = 0.10
    """US dollars for a GiB of disk and a month."""
    transfer: Dollars = 0.09
    """US dollars for each GiB that a node sends out of the cloud's subnets."""
    zone_transfer: Dollars = 0.01
    """US dollars for each GiB between zones. AWS charges both the sender and the receiver."""


class InstanceType(Section):
    performance: Annotated[float, Field(gt=0, le=1e9, allow_inf_nan=False)] | None = None
    """One vCPU's speed on the site's own work, where 1 runs a job in `job_time`. A type without it is never bought."""
    on_demand: Price | None = None
    """US dollars for an hour on demand. A type without it is never bought."""
    spot: Price | None = None
    """For Google, whose Compute API has no prices: US dollars for an hour as a spot instance."""


class Data(Section):
    role: Role
    """The role that nodes' short-lived credentials come from. Each is narrowed to one folder, and to one direction."""
    source: S3Folder | None = None
    """A data set that each node fetches once, before its first job."""
    path: AbsolutePath = "/var/local/data"
    """Where jobs find it."""
    results: S3Folder | None = None
    """What a job leaves in `$TMPDIR/results` goes to `USER/JOB/` in this folder."""
    max_results: Size = 102_400
    """The most that is sent for one job from one node: 100 GiB unless given."""
    cloud: Name | None = None
    """The cloud of kind `aws` that has the buckets. Unless given, the pool's."""

    @model_validator(mode="after")
    def _moves_something(self) -> Self:
        if not self.source and not self.results:
            raise ValueError("give its source, its results, or both")
        return self


class Market(Section):
    types: Annotated[dict[Name, InstanceType], Field(min_length=1, max_length=100)]
    """The instance types. Each node has the vCPUs and memory of the smallest."""
    zones: Several[Name] = []
    """Where to buy. Unless given, in every zone of the cloud's network."""
    buy: Annotated[Literal["spot", "spot_then_on_demand", "on_demand"], AnyCase] = "spot"
    """`spot_then_on_demand` pays the full price only while no spot instance can be had."""
    policy: Annotated[Literal["default", "hepcloud"], AnyCase] = "default"
    """How markets are ranked. `hepcloud` bids 25% of the on-demand price, and is for AWS."""
    max_share: Annotated[float, Field(gt=0, le=1)] = 0.5
    """The most of the pool's running nodes that one market has, while enough others are open."""
    job_time: Seconds = 14_400
    """How long a typical job runs, which is what an eviction loses: four hours unless given."""
    data: Data | None = None
    """Data to stage from and to S3."""


class Caps(Section):
    per_hour: Dollars | None = None
    """US dollars that the running nodes may cost in an hour."""
    per_month: Dollars | None = None
    """US dollars in a calendar month, by UTC."""


class Budget(Caps):
    accounts: dict[LowerName, Caps] = {}
    """Caps for accounts, each with those beneath it."""
    own_core_hour: Price | None = None
    """What an hour of one of the site's own cores costs, for `tigon cloud costs` to compare with."""

    @property
    def has_caps(self) -> bool:
        return any(c.per_hour is not None or c.per_month is not None for c in (self, *self.accounts.values()))
