"""How a bought node learns that it is about to stop: from its cloud's metadata service, or by its power button."""

import json
import subprocess
import urllib.request

from tigon.base.programs import capture

_LOGIND = ["org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.login1.Manager"]


def _metadata(kind: str, url: str, path: str) -> str:
    def ask(place: str, method: str, headers: dict[str, str]) -> str:
        request = urllib.request.Request(f"{url.rstrip('/')}/{place}", method=method, headers=headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=2) as answer:
            return str(answer.read().decode())

    if kind == "gce":
        return ask(f"computeMetadata/v1/{path}", "GET", {"Metadata-Flavor": "Google"})
    token = ask("latest/api/token", "PUT", {"X-aws-ec2-metadata-token-ttl-seconds": "60"})
    return ask(f"latest/meta-data/{path}", "GET", {"X-aws-ec2-metadata-token": token})


def warned(kind: str, url: str) -> bool:
    """Both clouds' addresses are there before any notice: AWS's says 404, and Google's FALSE."""
    try:
        if kind == "gce":
            return _metadata(kind, url, "instance/preempted").strip() == "TRUE"
        return "action" in json.loads(_metadata(kind, url, "spot/instance-action"))
    except (OSError, ValueError):
        return False


class Shutdown:
    """Google presses the power button as it gives its notice. Until this is let go, logind puts the shutdown off."""

    def __init__(self) -> None:
        words = ["--what=shutdown", "--mode=delay", "--who=Tigon", "--why=Jobs are given their notice first"]
        self._lock = subprocess.Popen(["systemd-inhibit", *words, "cat"], stdin=subprocess.PIPE)

    def begun(self) -> bool:
        return capture(["busctl", "get-property", *_LOGIND, "PreparingForShutdown"]).stdout.strip() == "b true"

    def let_go(self) -> None:
        if self._lock.returncode is None:
            self._lock.communicate()
