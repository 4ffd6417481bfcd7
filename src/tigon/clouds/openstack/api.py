"""Calls through openstacksdk's sessions, with classified errors.

Answers stay plain JSON: the SDK's own objects take longer to build than a large list takes to fetch.
"""

import re
import time
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

import keystoneauth1.exceptions
import openstack
import requests
from openstack.resource import QueryParameters, Resource

from ..protocol import Cause, CloudError

T = TypeVar("T")
Row = dict[str, Any]

_MICROVERSIONS = {"compute": "compute 2.61", "placement": "placement 1.0"}
_TURNED_AWAY, _BUSY = [429], [429, 502, 503, 504]


class _Plain(Row):
    @property
    def id(self) -> Any:
        """The SDK's paging asks for it."""
        return self.get("id")


class _Listing(Resource):
    allow_list = True

    @classmethod
    def existing(cls, connection: Any = None, microversion: Any = None, **row: Any) -> Any:
        return _Plain(row)


class Api:
    def __init__(self, credentials: Mapping[str, Any], seconds: float, tries: int = 4) -> None:
        self.credentials, self.seconds, self.retries = credentials, seconds, tries - 1
        self.connection = self.guarded(
            lambda: openstack.connect(load_yaml_config=False, load_envvars=False, api_timeout=seconds, **credentials)
        )

    @staticmethod
    def guarded(act: Callable[[], T]) -> T:
        try:
            return act()
        except (keystoneauth1.exceptions.Unauthorized, keystoneauth1.exceptions.Forbidden) as error:
            raise CloudError(Cause.REFUSED, f"the cloud does not accept the credentials: {error}") from None
        except (keystoneauth1.exceptions.AuthPluginException, openstack.exceptions.ConfigException) as error:
            raise CloudError(Cause.REFUSED, f"the credentials are incomplete: {error}") from None
        except (
            keystoneauth1.exceptions.ClientException,
            openstack.exceptions.SDKException,
            requests.RequestException,
            OSError,
        ) as error:
            raise CloudError(Cause.UNANSWERED, str(error)) from None

    @property
    def project(self) -> str:
        return str(self.guarded(lambda: self.connection.current_project_id))

    def offers(self, service: str) -> bool:
        session = self.connection.session
        catalog = self.guarded(lambda: self.connection.config.get_auth().get_access(session).service_catalog)  # type: ignore[union-attr]
        return any(catalog.get_endpoints_data(service_type=service).values())

    def call(
        self, service: str, method: str, path: str, body: object = None, *, allow: Collection[int] = (), **options: Any
    ) -> Row:
        """Empty for a status in `allow`. A POST may have taken effect, so it is repeated only if it was turned away."""
        wanted = options.pop("version", None) or _MICROVERSIONS.get(service)
        headers = ({"OpenStack-API-Version": wanted} if wanted else {}) | options.pop("headers", {})
        if "data" in options:  # a file that has been read cannot be sent again
            options |= {"connect_retries": 0, "status_code_retries": 0}
        elif method == "POST":
            options |= {"connect_retries": 0, "retriable_status_codes": _TURNED_AWAY}
        return _answer(
            self.guarded(lambda: self._proxy(service).request(path, method, json=body, headers=headers, **options)),
            allow,
        )

    def pages(self, service: str, path: str, key: str, **query: Any) -> list[Row]:
        values = {"base_path": path, "resources_key": key, "_query_mapping": QueryParameters(*query)}
        listing: Any = type(key, (_Listing,), values)
        version = _MICROVERSIONS.get(service, "").partition(" ")[2] or None

        def every_page() -> list[Row]:
            try:
                return [dict(row) for row in listing.list(self._proxy(service), microversion=version, **query)]
            except openstack.exceptions.HttpException as error:
                _answer(error.response, ())
                raise
            except (KeyError, TypeError):
                raise CloudError(Cause.UNANSWERED, f"{path} answered with no list of {key}") from None

        return self.guarded(every_page)

    def _proxy(self, service: str) -> Any:
        proxy = getattr(self.connection, service)
        proxy.connect_retries = proxy.status_code_retries = self.retries
        proxy.retriable_status_codes = _BUSY
        return proxy


def _answer(response: Any, allow: Collection[int]) -> Row:
    status = response.status_code
    if status in allow:
        return {}
    if status < 300:
        try:
            return dict(response.json()) if response.content else {}
        except (ValueError, TypeError):
            raise CloudError(Cause.UNANSWERED, f"{response.url} answered with something other than JSON") from None
    message = _message(response)
    if status >= 500 or status == 408:
        cause = Cause.UNANSWERED
    elif status in (403, 409, 413) and re.search("quota|limit ?exceeded|over ?limit", message, re.IGNORECASE):
        cause = Cause.QUOTA
    else:
        cause = Cause.CAPACITY if status == 429 else Cause.REFUSED
    raise CloudError(cause, message, status)


def _message(response: Any) -> str:
    """Each service wraps it differently."""
    try:
        body = response.json()
        inner = body if "message" in body else next(iter(body.values()))
        return str(inner[0]["detail"] if isinstance(inner, list) else inner["message"])
    except (ValueError, TypeError, KeyError, IndexError, AttributeError, StopIteration):
        return f"HTTP {response.status_code}: {re.sub('<[^>]*>', ' ', response.text)}"


def wait(what: str, seconds: float, condition: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        if time.monotonic() > deadline:
            raise CloudError(Cause.UNANSWERED, f"Waited {seconds:.0f} s for {what}.")
        time.sleep(1)
    return answer
