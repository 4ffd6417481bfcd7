"""Runs as root on a node that has booted over the network. The controller sends it by SSH with each request.

So it needs only Python, and works on every image that a pool may still boot. A request and its answer are JSON.
"""

import ctypes
import hmac
import json
import os
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

Answer = dict[str, Any]

HOST_KEY = Path("/etc/ssh/ssh_host_ed25519_key")
JOINED = Path("/etc/tigon/joined")
RUN = Path("/run")
_TPM = "device:/dev/tpmrm0"
# A power cut counts as a wrong guess against every key that lacks noda, and a few of those lock the TPM.
_HOLDER = "fixedtpm|fixedparent|sensitivedataorigin|userwithauth|noda|restricted|decrypt"
_KEXEC_FILE_LOAD = 320  # on x86-64, which is all that the boot service has loaders for


class Refused(Exception):
    pass


def _run(*command: str, folder: str | None = None) -> str:
    environment = {"TPM2TOOLS_TCTI": _TPM, **os.environ}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise Refused(f"{command[0]} failed: {' '.join(done.stderr.split())[-160:]}")
    return done.stdout


def _own_key() -> str:
    return _run("ssh-keygen", "-y", "-f", str(HOST_KEY)).split()[1]


def signature(secret: bytes, key: str) -> str:
    """Says that whoever knows the secret has this host key. It is of no use to a machine with another key."""
    return hmac.new(secret, key.encode(), "sha256").hexdigest()


def hello() -> Answer:
    key, ticket = _own_key(), RUN / "tigon-ticket"
    if not (RUN / "tigon-admitted").exists():  # it may wait for an operator for as long as that takes
        (RUN / "tigon-heard").touch()
    return {
        "key": key,
        "image": (RUN / "tigon-image").read_text().strip(),
        "joined": JOINED.read_text().strip() if JOINED.exists() else "",
        "wants_reboot": (RUN / "tigon-wants-reboot").exists(),
        "ticket_signature": signature(bytes.fromhex(ticket.read_text()), key) if ticket.exists() else "",
    }


def _make_tpm_keys(folder: str) -> None:
    """The endorsement key, which is the TPM's for life, and a key that holds a sealed secret during this boot."""
    for command in (
        ["tpm2_createek", "--key-algorithm=ecc", "--ek-context=ek", "--public=ek.pub"],
        ["tpm2_createprimary", "--hierarchy=n", "--key-algorithm=ecc", f"--attributes={_HOLDER}", "-c", "holder"],
        ["tpm2_readpublic", "--object-context=holder", "--name=holder.name"],
    ):
        _run(*command, folder=folder)
        _run("tpm2_flushcontext", "--transient-object")


def describe_tpm() -> Answer:
    if not shutil.which("tpm2_createek"):
        return {"lacks": "tools"}
    if "TPM2TOOLS_TCTI" not in os.environ and not Path(_TPM.partition(":")[2]).exists():
        return {"lacks": "tpm"}
    with tempfile.TemporaryDirectory(dir=RUN) as folder:
        _make_tpm_keys(folder)
        return {
            "endorsement_key": Path(folder, "ek.pub").read_bytes().hex(),
            "holder": Path(folder, "holder.name").read_bytes().hex(),
        }


def unseal(sealed: str) -> Answer:
    """The secret never leaves this node."""
    with tempfile.TemporaryDirectory(dir=RUN) as folder:
        Path(folder, "sealed").write_bytes(bytes.fromhex(sealed))
        _make_tpm_keys(folder)
        _run("tpm2_startauthsession", "--policy-session", "--session=session", folder=folder)
        try:
            _run("tpm2_policysecret", "--session=session", "--object-context=e", folder=folder)
            keys = ["-c", "holder", "-C", "ek", "-P", "session:session"]
            _run("tpm2_activatecredential", *keys, "-i", "sealed", "-o", "secret", folder=folder)
        finally:
            _run("tpm2_flushcontext", "session", folder=folder)
            _run("tpm2_flushcontext", "--transient-object")
        return {"signature": signature(Path(folder, "secret").read_bytes(), _own_key())}


def take_host_key(private: str) -> Answer:
    (RUN / "tigon-admitted").touch()
    (RUN / "tigon-ticket").unlink(missing_ok=True)
    if HOST_KEY.read_text() != private:
        (draft := HOST_KEY.with_suffix(".new")).touch(0o600)
        draft.write_text(private)
        public = _run("ssh-keygen", "-y", "-f", str(draft))
        draft.replace(HOST_KEY)
        HOST_KEY.with_suffix(".pub").write_text(public)
        _run("systemctl", "reload", "ssh")
    return {}


def with_ticket(initrd: bytes, ticket: str) -> bytes:
    """Linux unpacks archives one after another, and the initramfs runs its conf/param.conf once it has /run."""
    members = {"conf/param.conf": f"(umask 077; echo {ticket} >/run/tigon-ticket)\n", "TRAILER!!!": ""}
    for name, text in members.items():
        fields = [0, 0o100600, 0, 0, 1, 0, len(text), 0, 0, 0, 0, len(name) + 1, 0]
        for part in ("070701" + "".join(f"{field:08x}" for field in fields) + f"{name}\0", text):
            initrd += bytes(-len(initrd) % 4) + part.encode()
    return initrd


def _load_kernel(place: str, options: str, ticket: str) -> None:
    """By the system call, since the ticket is to be in no file, and an earlier image has no kexec-tools."""
    if not subprocess.run(["systemd-detect-virt", "--quiet", "--container"]).returncode:
        raise Refused("a container has no kernel of its own")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with os.fdopen(os.memfd_create("kernel"), "wb") as kernel, os.fdopen(os.memfd_create("initrd"), "wb") as initrd:
        for file, name in ((kernel, "vmlinuz"), (initrd, "initrd.img")):
            with direct.open(f"{place}/{name}", timeout=60) as answer:
                file.write(with_ticket(answer.read(), ticket) if file is initrd else answer.read())
            file.flush()
        # The kernel takes no file that is open for writing.
        readers = [os.open(f"/proc/self/fd/{file.fileno()}", os.O_RDONLY) for file in (kernel, initrd)]
    line = options.encode() + b"\0"
    numbers = map(ctypes.c_long, (_KEXEC_FILE_LOAD, *readers, len(line)))
    if ctypes.CDLL(None, use_errno=True).syscall(*numbers, line, ctypes.c_long(0)):
        raise Refused(f"the kernel refused kexec: {os.strerror(ctypes.get_errno())}")


def reboot(joined: str, kexec: dict[str, str] | None) -> Answer:
    """Only the boot that the controller has seen, and only once. With `kexec`, a ticket goes along to the next."""
    if not JOINED.exists() or JOINED.read_text().strip() != joined or (RUN / "tigon-rebooting").exists():
        return {}
    verb, answer = "reboot", {}
    if kexec:
        try:
            _load_kernel(**kexec)
            verb = "kexec"
        except (Refused, OSError) as error:
            answer = {"no_ticket": str(error)}
    # As a target, since `systemctl kexec` would look for a kernel on a disk.
    start = ["systemctl", "start", "--no-block", "--job-mode=replace-irreversibly", f"{verb}.target"]
    _run("systemd-run", "--on-active=1", "--timer-property=AccuracySec=1", *start)
    (RUN / "tigon-rebooting").touch()
    return answer


STEPS: dict[str, Callable[..., Answer]] = {
    step.__name__: step for step in (hello, describe_tpm, unseal, take_host_key, reboot)
}


def answer_to(request: dict[str, Any]) -> Answer:
    try:
        return STEPS[request["step"]](**request["arguments"])
    except (Refused, OSError) as error:
        return {"error": str(error)}


if __name__ == "__main__":
    print(json.dumps(answer_to(json.load(sys.stdin))))
