"""The key that makes hypervisors compute hosts of an existing OpenStack."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr

from .fields import Duration, Login, LowerName, Name, Seconds, Section, Several, Text, matching, one_line
from .vms import Interface

Option = Annotated[str, BeforeValidator(matching(r"\w+", "the name of a section or an option"))]
Value = Annotated[
    str, BeforeValidator(lambda value: one_line(str(value) if isinstance(value, bool | float) else value))
]
Url = Annotated[
    str, BeforeValidator(matching(r"https?://[^\s\"$]+", "a URL, such as https://cloud.example.org:5000/v3"))
]


def _single_line(secret: SecretStr) -> SecretStr:
    text = secret.get_secret_value().strip("\r\n")
    if not text or not text.isprintable():
        raise ValueError("is empty, or holds a line break or a control character")
    return SecretStr(text)


Secret = Annotated[SecretStr, AfterValidator(_single_line)]


class Nova(Section):
    auth_url: Url
    """Keystone's address."""
    password: Secret
    """That of the service user. Keep it in Vault."""
    transport_url: Secret
    """The message queue of Nova's cell, as on the cloud's other compute hosts. Keep it in Vault."""
    username: Text = "nova"
    """The service user, who needs the role `admin`."""
    project: Text = "service"
    """That user's project."""
    service_domain: Text = "default"
    """The id of that user's and project's domain."""
    region: Text = "RegionOne"
    """The cloud's region."""
    pools: Several[Name] = []
    """Whose nodes join. Unless given, every pool of hypervisors."""
    partition: Name | None = None
    """Where servers' jobs go. Unless given, the default partition, or else the first that has the node."""
    zone: Name | None = None
    """The availability zone that the hosts get: the cluster's name unless given."""
    domain: Text = "default"
    """The id of the Keystone domain whose user names are the cluster's. Other users' servers are refused."""
    users: dict[Text, Login] = {}
    """The login of each Keystone user whose name differs."""
    accounts: dict[Text, LowerName] = {}
    """The account that each project's servers are charged to. Otherwise it is the owner's default."""
    time: Duration | None = None
    """The time limit of a server without the property `slurm_time`. Unless given, the partition's."""
    wait_time: Annotated[Seconds, Field(ge=1)] = 600
    """How long a server waits for room before it fails."""
    shutdown_time: Annotated[Seconds, Field(ge=1, le=65535)] = 60
    """How long before its time limit a guest is asked to shut down."""
    networks: dict[Name, Interface] = {}
    """A spare interface for each of Neutron's physical networks. With any, the hosts run Neutron's OVS agent."""
    nova: dict[Option, dict[Option, Value]] = {}
    """Further options for Nova, by section."""
    neutron: dict[Option, dict[Option, Value]] = {}
    """Further options for Neutron's agent, by section."""
