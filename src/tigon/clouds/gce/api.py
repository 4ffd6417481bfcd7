"""Google's APIs, with their errors classified."""

import hashlib
import json
import re
from collections.abc import Collection, Iterator, Mapping
from functools import cache, cached_property
from typing import Any

import httplib2
from google.auth.exceptions import RefreshError
from google.oauth2.service_account import Credentials
from google_auth_httplib2 import AuthorizedHttp
from googleapiclient.discovery import build_from_document
from googleapiclient.discovery_cache import get_static_doc
from googleapiclient.errors import HttpError

from ..protocol import Cause, CloudError

Row = dict[str, Any]
OWNER = "tigon-owner"  # the label on all that is the cluster's

_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
_SERVICES = {"objects": "storage", "buckets": "storage", "projects": "cloudresourcemanager"}  # the rest are compute's


def label(owner: str) -> str:
    """It has only lower-case letters, digits, - and _."""
    return f"{re.sub('[^a-z0-9]', '-', owner.lower())}-{hashlib.sha256(owner.encode()).hexdigest()[:8]}"


def image_id(owner_label: str, name: str) -> str:
    return f"tigon-{hashlib.sha256(f'{owner_label} {name}'.encode()).hexdigest()[:24]}"


def cause_of(words: str) -> Cause | None:
    """From an error's codes, which an operation writes LIKE_THIS and a refused request likeThis."""
    for cause, pattern in (
        (Cause.UNANSWERED, "ratelimitexceeded"),
        (Cause.CAPACITY, "resourcepoolexhausted|ipspaceexhausted|mincountnotreached|stockout"),
        (Cause.QUOTA, "quotaexceeded"),
    ):
        if re.search(pattern, words.replace("_", "").lower()):
            return cause
    return None


def failure(operation: Row) -> tuple[Cause | None, str]:
    errors = operation.get("error", {}).get("errors", ())
    words = "; ".join(dict.fromkeys(f"{error.get('code')}: {error.get('message')}" for error in errors))
    places = operation.get("instancesBulkInsertOperationMetadata", {}).get("perLocationStatus", {}).values()
    if not words and operation.get("status") == "DONE" and any(each.get("failedToCreateVmCount") for each in places):
        return Cause.CAPACITY, "only part of the batch was made"
    return cause_of(words), words[:400]


class Api:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        given = settings["credentials"]
        self.project, self.seconds, self.endpoint = (
            given["key"]["project_id"],
            settings["answer_seconds"],
            given["endpoint"],
        )
        self._key = given["key"]
        self.owner = label(settings["owner"])
        self.ours = f'labels.{OWNER} = "{self.owner}"'
        self._description = cache(lambda name: json.loads(get_static_doc(name, "v1")))
        self._service, self.collection = cache(self._build), cache(self._collection)

    @cached_property
    def credentials(self) -> Any:
        """With the key given, the SDK never looks for one at a metadata address."""
        try:
            return Credentials.from_service_account_info(self._key, scopes=_SCOPES)
        except ValueError:
            raise CloudError(Cause.REFUSED, "the service account's private_key cannot be read") from None

    @cached_property
    def in_part(self) -> Row:
        """What keeps one zone from failing a list of all. From the API's version 2026-09-01 it takes no asking."""
        method = self._description("compute")["resources"]["instances"]["methods"]["aggregatedList"]
        return {"returnPartialSuccess": True} if "returnPartialSuccess" in method["parameters"] else {}

    def _build(self, name: str) -> Any:
        root = {"rootUrl": self.endpoint.rstrip("/") + "/"} if self.endpoint else {}
        return build_from_document(self._description(name) | root, http=httplib2.Http())

    def _collection(self, name: str) -> Any:
        return getattr(self._service(_SERVICES.get(name, "compute")), name)()

    def call(self, method: str, allow: Collection[int] = (), seconds: float = 0, **arguments: Any) -> Row:
        """`method` is like `instances.get`. An error whose status is allowed gives an empty answer."""
        return self._execute(method, self._request(method, arguments), allow, seconds)

    def answers(self, method: str, **arguments: Any) -> Iterator[Row]:
        """Each page of a list."""
        collection, _, verb = method.partition(".")
        request = self._request(method, arguments)
        while request:
            yield (page := self._execute(method, request))
            request = getattr(self.collection(collection), f"{verb}_next")(request, page)

    def pages(self, method: str, **arguments: Any) -> Iterator[Row]:
        return (row for page in self.answers(method, **arguments) for row in page.get("items", ()))

    def _request(self, method: str, arguments: Row) -> Any:
        collection, _, verb = method.partition(".")
        project = {} if collection in _SERVICES else {"project": self.project}
        try:
            return getattr(self.collection(collection), verb)(**project | arguments)
        except TypeError as error:  # how the SDK refuses a name that its pattern does not allow
            raise CloudError(Cause.REFUSED, f"{method}: {error}") from None

    def _execute(self, method: str, request: Any, allow: Collection[int] = (), seconds: float = 0) -> Row:
        # One for each call, since threads cannot share it. To an upload, 308 means: go on.
        http = httplib2.Http(timeout=seconds or self.seconds)
        http.redirect_codes -= {308}
        http = AuthorizedHttp(self.credentials, http)
        try:
            return dict(request.execute(http=http, num_retries=2) or {})
        except HttpError as error:
            if (status := error.resp.status) in allow:
                return {}
            usual = Cause.UNANSWERED if status >= 500 or status == 429 else Cause.REFUSED
            cause = cause_of(error.content.decode(errors="replace")) or usual
            raise CloudError(cause, f"{method}: {error.reason}", status) from None
        except RefreshError as error:
            raise CloudError(Cause.REFUSED, f"the service account was refused: {error.args[0]}") from None
        except Exception as error:  # the SDK lets through those of sockets, TLS, HTTP and JSON
            raise CloudError(Cause.UNANSWERED, f"{method}: {type(error).__name__}: {error}") from None
        finally:
            http.close()

    def image_id(self, name: str) -> str:
        return image_id(self.owner, name)
