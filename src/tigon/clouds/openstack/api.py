"""Calls through openstacksdk's sessions, with classified errors.

Answers stay plain JSON: the SDK's own objects take longer to build than a large list takes to fetch.
"""

import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, TypeVar

import keystoneauth1.exceptions
import openstack
import requests

from ..protocol import Cause, CloudError

T = TypeVar("T")
Row = dict[str, Any]

_MICROVERSIONS = {"compute": "compute 2.61", "placement": "placement 1.0"}
_PAGE = 1000
_BUSY = (429, 502, 503, 504)


class Api:
    def __init__(self, credentials: Mapping[str, Any], seconds: float, tries: int = 4) -> None:
        self.credentials, self.seconds, self.tries = credentials, seconds, tries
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
        once = method == "POST" or "data" in options

        def request() -> Any:
            proxy = getattr(self.connection, service)
            return proxy.request(path, method, json=body, headers=dict(headers), connect_retries=0, **options)

        for attempt in range(1, self.tries + 1):
            try:
                return _answer(self.guarded(request), allow)
            except CloudError as error:
                passing = error.cause is Cause.UNANSWERED and error.status in (None, *_BUSY)
                if attempt == self.tries or not (error.status == 429 or (passing and not once)) or "data" in options:
                    raise
            time.sleep(2 ** (attempt - 2))
        raise AssertionError("tries must be at least 1")

    def pages(self, service: str, path: str, key: str, **query: Any) -> Iterator[Row]:
        query["limit"] = _PAGE
        while True:
            page = self.call(service, "GET", path, params=query)
            yield from page[key]
            more = page.get("next") or any(link["rel"] == "next" for link in page.get(f"{key}_links", ()))
            if not (more and page[key]):
                return
            query["marker"] = page[key][-1]["id"]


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
