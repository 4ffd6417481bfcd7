"""The key for the web portal."""

from typing import Annotated, Self

from pydantic import Field, SecretStr, model_validator

from .fields import Positive, Seconds, Section, Several, Subnet, Text


class Portal(Section):
    port: Annotated[Positive, Field(le=65535)] = 443
    """Where each login node serves it."""
    sources: Several[Subnet] = ["0.0.0.0/0"]
    """Whom the firewall lets in: anyone unless given."""
    certificate: Text | None = None
    """A PEM file with the certificate and its chain, from the inventory's folder. Without one, it signs its own."""
    key: SecretStr | None = None
    """The text of that certificate's private key. Keep it in Vault."""
    session_time: Annotated[Seconds, Field(ge=60)] = 8 * 3600
    """How long a login lasts."""
    attempts: Positive = 5
    """The failed logins that one name gets from one address in `attempts_time`."""
    attempts_time: Annotated[Seconds, Field(ge=1)] = 900
    """How long a failed login counts."""

    @model_validator(mode="after")
    def _has_both(self) -> Self:
        if bool(self.certificate) != bool(self.key):
            raise ValueError("give both certificate and key, or neither")
        return self
