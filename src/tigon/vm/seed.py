"""The disk that cloud-init reads: the agent, the network, and a black box's script."""

import ast
import base64
import io
import json
import os
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from tigon.base.programs import run, shell_script

from . import qemu

GUEST = Path(__file__).parent / "guest"
BLACK_BOX_SCRIPT = "/var/lib/tigon/job-script"

_START = shell_script(__package__, "start-agent.sh")


class _WithoutTypes(ast.NodeTransformer):
    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST | None:
        return None if node.module in ("typing", "collections.abc") else node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return node.value and ast.copy_location(ast.Assign([node.target], node.value), node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)


def agent() -> bytes:
    """A zip that Python runs."""
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__main__.py", "import guest.__main__\n")
        for path in sorted(GUEST.glob("*.py")):
            archive.writestr(f"guest/{path.name}", ast.unparse(_WithoutTypes().visit(ast.parse(path.read_text()))))
    return content.getvalue()


def _file(path: str, content: bytes) -> dict[str, str]:
    return {"path": path, "permissions": "0755", "encoding": "b64", "content": base64.b64encode(content).decode()}


def write(iso: Path, script: bytes | None = None) -> None:
    settings: dict[str, Any] = {
        "users": [],
        "ssh_genkeytypes": ["ed25519"],
        "package_update": False,
        "write_files": [_file("/run/tigon-agent.zip", agent()), *([_file(BLACK_BOX_SCRIPT, script)] if script else ())],
        "runcmd": [["sh", "-c", _START]],
    }
    subnet = {"type": "static", "address": f"{qemu.ADDRESS}/24", "gateway": qemu.GATEWAY, "dns_nameservers": [qemu.DNS]}
    card = {"type": "physical", "name": "eth0", "mac_address": qemu.MAC, "subnets": [subnet]}
    files = {
        "user-data": f"#cloud-config\n{json.dumps(settings)}",
        "meta-data": json.dumps({"instance-id": f"tigon-{os.urandom(8).hex()}", "local-hostname": "tigon-vm"}),
        "network-config": json.dumps({"version": 1, "config": [card]}),
    }
    with tempfile.TemporaryDirectory(dir=iso.parent) as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text + "\n")
        run(["/usr/bin/genisoimage", "-quiet", "-output", iso, "-volid", "cidata", "-joliet", "-rock", folder])
