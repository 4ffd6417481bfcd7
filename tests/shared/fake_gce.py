"""Compute Engine in memory. Each request, and each answer, must fit the API's description that Google's SDK carries."""

import itertools
import json
import re
from datetime import UTC, datetime

from googleapiclient.discovery_cache import get_static_doc
from werkzeug.wrappers import Request, Response

LINK = "https://www.googleapis.com/compute/v1/projects/lab"
ZONES = ("europe-west4-a", "europe-west4-b")
_TYPES = {"object": dict, "array": list, "string": str, "integer": int, "boolean": bool, "number": int | float}


class Description:
    def __init__(self, name):
        self.doc = json.loads(get_static_doc(name, "v1"))
        self.methods = [m for each in self.doc["resources"].values() for m in each.get("methods", {}).values()]

    def route(self, request):
        for method in (method for method in self.methods if method["httpMethod"] == request.method):
            upload = method.get("mediaUpload", {}).get("protocols", {}).get("simple", {}).get("path")
            for path in filter(None, [f"/{self.doc['servicePath']}{method['path']}", upload]):
                if found := re.fullmatch(re.sub(r"\{\+?(\w+)\}", r"(?P<\1>[^/]+)", path), request.path):
                    return method, found.groupdict() | request.args.to_dict()
        return None

    def faults(self, value, schema, at):
        schema = self.doc["schemas"][schema["$ref"]] if "$ref" in schema else schema
        if not isinstance(value, _TYPES.get(schema["type"], object)):
            yield f"{at} is no {schema['type']}"
        elif value not in schema.get("enum", [value]):
            yield f"{at} cannot be {value}"
        elif isinstance(value, str) and not re.fullmatch(schema.get("pattern", "(?s).*"), value):
            yield f"{at} does not match {schema['pattern']}"
        elif isinstance(value, list):
            for each in value:
                yield from self.faults(each, schema["items"], f"{at}[]")
        elif isinstance(value, dict) and schema["type"] == "object":
            for key, each in value.items():
                inner = schema.get("properties", {}).get(key) or schema.get("additionalProperties")
                yield from self.faults(each, inner, f"{at}.{key}") if inner else [f"{at} has no {key}"]

    def request_faults(self, method, arguments, body):
        known = self.doc["parameters"] | method["parameters"]
        for name, value in arguments.items():
            if name not in known or not re.fullmatch(known[name].get("pattern", ".*"), value):
                yield f"{method['id']} takes no {name}={value}"
        yield from self.faults(body, method["request"], method["id"]) if body is not None else ()


class Refusal(Exception):
    pass


class FakeGce:
    def __init__(self):
        self.apis, self.numbers = [Description("compute"), Description("storage")], itertools.count(1)
        self.instances, self.images, self.objects, self.operations, self.requests = {}, {}, {}, {}, {}
        self.faults, self.error, self.room, self.throttles = [], None, None, 0

    def __call__(self, environ, start_response):
        return self._answer(Request(environ))(environ, start_response)

    def _answer(self, request):
        if request.path == "/token":
            return Response(json.dumps({"access_token": "granted", "expires_in": 3600}))
        if request.path.startswith("/session/"):
            self.objects[name := request.path.rpartition("/")[2]] = request.get_data()
            return Response(json.dumps({"name": name}))
        api, (method, arguments) = next((api, found) for api in self.apis if (found := api.route(request)))
        body = json.loads(request.data) if request.data else None
        self.faults += api.request_faults(method, arguments, body)
        try:
            if request.headers.get("Authorization") != "Bearer granted":
                raise Refusal(401, "authError")
            if (throttles := self.throttles) > 0:
                self.throttles = throttles - 1
                raise Refusal(403, "rateLimitExceeded")
            answer = getattr(self, method["id"].partition(".")[2].replace(".", "_"))(arguments, body)
        except Refusal as refusal:
            status, reason = refusal.args
            error = {"code": status, "message": reason, "errors": [{"reason": reason, "message": reason}]}
            return Response(json.dumps({"error": error}), status, content_type="application/json")
        if isinstance(answer, Response):
            answer.headers["Location"] = request.host_url + answer.headers.get("Location", "")
            return answer
        self.faults += api.faults(answer, method["response"], f"the answer to {method['id']}") if answer else ()
        return Response(json.dumps(answer), content_type="application/json")

    def _operation(self, work):
        """It is carried out when it has been asked about twice."""
        name = f"operation-{next(self.numbers)}"
        self.operations[name] = {"name": name, "status": "RUNNING"}, work, itertools.count()
        return dict(self.operations[name][0])

    def zoneOperations_get(self, asked, body):
        operation, work, looks = self.operations[asked["operation"]]
        if next(looks) == 1:
            code = work()
            operation |= {"status": "DONE"} | (
                {"error": {"errors": [{"code": code, "message": "No."}]}} if code else {}
            )
        return operation

    globalOperations_wait = zoneOperations_get

    @staticmethod
    def _found(rows, key):
        if key not in rows:
            raise Refusal(404, "notFound")
        return rows[key]

    @staticmethod
    def _page(rows, asked):
        label, value = re.fullmatch(r'labels\.([\w-]+) = "([\w-]*)"', asked.get("filter", 'labels.x = ""')).groups()
        rows, first = [r for r in rows if r.get("labels", {}).get(label, "") == value], int(asked.get("pageToken", 0))
        return rows[first : first + 2], {"nextPageToken": str(first + 2)} if rows[first + 2 :] else {}

    def instances_bulkInsert(self, asked, body):
        given, zone = body["instanceProperties"], asked["zone"]
        self._found(self.images, given["disks"][0]["initializeParams"]["sourceImage"].rpartition("/")[2])
        self.faults += [e for e in given["labels"].values() if not re.fullmatch(r"[a-z0-9_-]{0,63}", e)]

        def work():
            if self.error:
                return self.error
            for name in list(body["perInstanceProperties"])[: self.room]:
                self.faults += ["made twice"] * ((zone, name) in self.instances)
                self.instances[zone, name] = {
                    **{key: given[key] for key in ("labels", "metadata", "scheduling", "tags")},
                    **{"name": name, "zone": f"{LINK}/zones/{zone}", "status": "RUNNING"},
                    "machineType": f"{LINK}/zones/{zone}/machineTypes/{given['machineType']}",
                    "creationTimestamp": datetime.now(UTC).isoformat(timespec="milliseconds"),
                    "networkInterfaces": [{"networkIP": f"10.8.0.{next(self.numbers) % 250}"}],
                }
            failed = {"failedToCreateVmCount": max(int(body["count"]) - (self.room or 10**6), 0)}
            operation = self.operations[self.requests[asked["requestId"]]["name"]][0]
            operation["instancesBulkInsertOperationMetadata"] = {"perLocationStatus": {f"zones/{zone}": failed}}
            return None

        if asked["requestId"] not in self.requests:
            self.requests[asked["requestId"]] = self._operation(work)
        return self.requests[asked["requestId"]]

    def instances_aggregatedList(self, asked, body):
        rows, more = self._page(self.instances.values(), asked)
        items = {f"zones/{zone}": [row for row in rows if row["zone"].endswith(zone)] for zone in ZONES}
        empty = {"warning": {"code": "NO_RESULTS_ON_PAGE"}}
        return {"items": {key: {"instances": found} if found else empty for key, found in items.items()}, **more}

    def instances_get(self, asked, body):
        return self._found(self.instances, (asked["zone"], asked["instance"]))

    def instances_delete(self, asked, body):
        self.instances_get(asked, body)
        del self.instances[asked["zone"], asked["instance"]]
        return self._operation(lambda: None)

    def instances_getSerialPortOutput(self, asked, body):
        return {"contents": self.instances_get(asked, body)["name"]}

    def subnetworks_get(self, asked, body):
        link = f"{LINK}/regions/{asked['region']}/subnetworks/research"
        return self._found({"research": {"ipCidrRange": "10.8.0.0/20", "selfLink": link}}, asked["subnetwork"])

    def regions_get(self, asked, body):
        return {"zones": [f"{LINK}/zones/{zone}" for zone in ZONES]}

    def machineTypes_list(self, asked, body):
        names = ["e2-standard-4", "t2a-standard-4", "n2-standard-4", *["t2d-standard-4"] * (asked["zone"] == ZONES[1])]
        rows, more = self._page([{"name": name, "guestCpus": 4, "memoryMb": 16384} for name in names], asked)
        return {"items": rows, **more}

    def objects_insert(self, asked, body):
        return Response(headers={"Location": f"session/{asked['name']}"})

    def objects_delete(self, asked, body):
        self._found(self.objects, asked["object"])
        del self.objects[asked["object"]]
        return Response(status=204)

    def images_insert(self, asked, body):
        def work():
            self.images[body["name"]] = body | {"status": "READY"}
            self.uploaded = self.objects[body["rawDisk"]["source"].rpartition("/")[2]]

        return self._operation(work)

    def images_list(self, asked, body):
        rows, more = self._page(self.images.values(), asked)
        return {"items": rows, **more}

    def images_delete(self, asked, body):
        self._found(self.images, asked["image"])
        return self._operation(lambda: self.images.pop(asked["image"]) and None)
