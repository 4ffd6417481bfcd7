"""The `lab` cloud's API. It listens on the lab's first bridge, and only the lab's token is served."""

import contextlib
import hmac
import importlib
import ipaddress
import json
import pickle
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any

from tigon.clouds.protocol import Cause, CloudError
from tigon.site.plan.lab_network import PORTS

from .layout import Lab, find
from .servers import Faults, Servers

PORT = PORTS["lab"]
NETWORK = "lab"  # its AWS's VPC, and its Google's subnetwork
_LOST_SECONDS = 600


def address(lab: Lab) -> str:
    return str(ipaddress.IPv4Network(lab.networks[0])[1])


def answer(servers: Servers, owner: str, method: str, path: list[str], body: Any) -> Any:
    own = {row["id"]: row for row in servers.listed(owner)}
    match method, path:
        # What a test does behind the cluster's back.
        case "PUT", ["faults"]:
            servers.faults = Faults(**body)
        case "GET", ["truth"]:
            return {"servers": list(own.values()), "calls": servers.calls, "faults": servers.faults.model_dump()}
        case "POST", ["servers", server_id, "stop"] if server_id in own:
            servers.stop(server_id)
        case "POST", ["servers", server_id, "copy"] if server_id in own:
            return servers.create(owner, {**servers.rows[server_id]["order"], **(body or {})})
        case "GET", ["servers", server_id, "user-data"] if server_id in own:
            return servers.rows[server_id]["order"]["user_data"]
        case _ if servers.faults.down:
            raise CloudError(Cause.UNANSWERED, "Service Unavailable")
        case "GET", ["servers"]:
            return list(own.values())
        case "GET", ["servers", server_id]:
            return own.get(server_id)
        case "GET", ["consoles", server_id]:
            return servers.console(server_id) if server_id in own else ""
        case "POST", ["servers"]:
            made = servers.create(owner, body)
            time.sleep(_LOST_SECONDS * servers.use("lost_answers"))
            return made
        case "DELETE", ["servers", server_id] if server_id in own:
            if servers.use("failed_deletes"):
                raise CloudError(Cause.UNANSWERED, "Internal Server Error")
            servers.delete(server_id)
        case "DELETE", ["servers", _]:
            pass
        case _:
            raise CloudError(Cause.REFUSED, f"there is no {method} /{'/'.join(path)}")
    return None


def serve(lab: Lab) -> None:
    servers, token = Servers(lab), (lab.folder / "hosts/cloud_token").read_bytes()

    accounts = lab.folder / "hosts/accounts.pickle"  # only root can reach it
    kept, sellers = pickle.loads(accounts.read_bytes()) if accounts.exists() else {}, {}
    for kind in lab.sellers:
        stand_in = importlib.import_module(f"{__package__}.{kind}")
        sellers[kind], _ = stand_in.start(servers, token.decode(), (address(lab), PORTS[kind]), NETWORK, kept.get(kind))

    class Handler(BaseHTTPRequestHandler):
        def handle_call(self) -> None:
            try:
                if not hmac.compare_digest(self.headers.get("Authorization", "").encode(), token):
                    raise CloudError(Cause.REFUSED, "the token is not this lab's")
                body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
                servers.lab = find(lab.id) or lab  # `up` may have added hosts
                status, reply, owner = 200, None, self.headers.get("X-Owner", "")
                if (self.command, self.path) == ("POST", "/keep"):  # before a snapshot
                    accounts.write_bytes(pickle.dumps({kind: each.account() for kind, each in sellers.items()}))
                else:
                    reply = answer(servers, owner, self.command, self.path.split("/")[1:], body)
            except (CloudError, ValueError, KeyError, TypeError) as error:
                status, reply = 400, {"cause": getattr(error, "cause", Cause.REFUSED).value, "message": str(error)}
            with contextlib.suppress(ConnectionError):
                self.send_response_only(status)
                self.end_headers()
                self.wfile.write(json.dumps(reply).encode())

        do_GET = do_POST = do_PUT = do_DELETE = handle_call

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

        def server_bind(self) -> None:
            TCPServer.server_bind(self)  # without asking DNS for its name

    Server((address(lab), PORT), Handler).serve_forever()


if __name__ == "__main__":
    if found := find(sys.argv[1]):
        serve(found)
