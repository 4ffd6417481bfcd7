"""The controller and the node's program are the real ones, with swtpm for the TPM. SSH and systemd are stood in for."""

import gzip
import json
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization

from tigon.base import ssh
from tigon.base.errors import Failed
from tigon.base.problems import BadInput
from tigon.base.programs import Outcome
from tigon.cli.admit import fingerprints
from tigon.host import cluster_settings
from tigon.inventory.keys import _PRIVATE, Keys, new_ssh_key
from tigon.kit.boots import Boots
from tigon.monitoring import findings
from tigon.netboot import admission, agent, service

ADDRESS = "10.1.0.6"
KIT = b"the cluster's key"


class Server:
    """A machine that can be put at the node's address."""

    def __init__(self, folder, tpm):
        self.folder, self.tpm, self.takes_kit = folder, tpm, True
        self.boot()

    def boot(self, ticket=None):
        self.root = Path(tempfile.mkdtemp(dir=self.folder))
        (self.root / "key").touch(0o600)
        (self.root / "key").write_text(new_ssh_key())
        (self.root / "tigon-image").write_text("node-1\n")
        if ticket:
            (self.root / "tigon-ticket").write_text(f"{ticket}\n")
        self.received, self.kexec = [], None

    @property
    def key(self):
        return subprocess.check_output(["ssh-keygen", "-yf", self.root / "key"], text=True).split()[1]

    @property
    def has_secrets(self):
        return any(data == KIT or b"PRIVATE KEY" in data for data in self.received)

    def run(self, remote, command, stdin=b"", timeout=None):
        if not remote.any_key and f"ssh-ed25519 {self.key}" not in remote.host_keys:
            return Outcome(ssh.UNREACHED, "", "Host key verification failed.")
        self.received.append(stdin)
        if command[:2] == ["python3", "-Ic"]:
            return Outcome(0, json.dumps(self.answer(json.loads(stdin))), "")
        if command[0] == "sh":
            (self.root / "joined").write_text(command[-1])
        return Outcome(1, "", "/home is not mounted") if stdin == KIT and not self.takes_kit else Outcome(0, "", "")

    def answer(self, request):
        run = agent._run
        with pytest.MonkeyPatch.context() as patch:
            for name, path in {"HOST_KEY": "key", "JOINED": "joined", "RUN": "."}.items():
                patch.setattr(agent, name, self.root / path)
            patch.setattr(agent, "_run", lambda *c, **k: "" if c[0].startswith("system") else run(*c, **k))
            patch.setattr(agent, "_load_kernel", lambda **kexec: setattr(self, "kexec", kexec))
            patch.setattr(agent, "_TPM", f"device:{self.root}/no-tpm")
            if self.tpm:
                patch.setenv("TPM2TOOLS_TCTI", self.tpm)
            else:
                patch.delenv("TPM2TOOLS_TCTI", raising=False)
            return agent.answer_to(request)


class Relay(Server):
    """Has the real node answer for it. It names its own host key, or the real node's."""

    def __init__(self, real, own_key):
        super().__init__(real.folder, None)
        self.real, self.own_key = real, own_key

    def answer(self, request):
        return self.real.answer(request) | ({"key": self.key} if self.own_key else {})


class Controller:
    def __init__(self, folder, patch):
        self.boots, self.there, self.rule = Boots(folder), None, "tpm"
        self.records = admission.Records(folder)
        patch.setattr(cluster_settings, "HOST_KEYS", folder / "host-keys.json")
        patch.setattr(service.pack, "pack", lambda *_: (KIT, "digest"))
        patch.setattr(service.pair, "missed_a_change", lambda: False)
        patch.setattr(service.time, "sleep", lambda _: None)
        patch.setattr(ssh.Remote, "capture", lambda *given, **options: self.there.run(*given, **options))
        self.use_seeds("first")

    def use_seeds(self, *seeds):
        self.keys = Keys({}, {}, "", [], [], list(seeds))
        # In OpenSSH's own format, since this machine's may be too old for the one that nodes get.
        key = serialization.load_pem_private_key(self.keys.host_key("n1")[0].encode(), None)
        self.host_key = key.private_bytes(*_PRIVATE).decode()
        cluster_settings.HOST_KEYS.write_text(json.dumps({"n1": self.host_key}))

    @property
    def given(self):
        node = {"pool": "p", "address": ADDRESS, "mac": "02:00:00:00:00:01", "interfaces": {}}
        boot = {"admit": self.rule, "seconds": 600, "port": 6824, "key": "", "options": []}
        machines = {"n1": node | {"keys": self.keys.host_keys_accepted("n1")}}
        return cluster_settings.Settings(
            {"p": {"image": "node-1"}}, machines, boot, ["10.1.0.1"], None, [], [], [], "", {}
        )

    def knocked_by(self, server):
        self.there = server
        return service.admit(self.given, self.boots, ADDRESS)

    def admit_by_hand(self, server):
        assert "waits to be admitted" in self.knocked_by(server)
        admission.approve(self.given, self.records, {"n1": admission.fingerprint(server.key)[:16]})
        return self.knocked_by(server)

    def reboot(self, server):
        self.there = server
        assert not service.reboot(self.given, self.boots, "n1", repr(self.boots.last("n1").at))
        server.boot(server.kexec and server.kexec["ticket"])


@pytest.fixture
def controller(tmp_path, monkeypatch):
    return Controller(tmp_path, monkeypatch)


@pytest.fixture
def server(tmp_path):
    running = []

    def make(tpm=True):
        if not tpm:
            return Server(tmp_path, None)
        state = Path(tempfile.mkdtemp(dir=tmp_path))
        sockets = ["--server", "type=unixio,path=s", "--ctrl", "type=unixio,path=s.ctrl"]
        command = ["swtpm", "socket", "--tpm2", "--tpmstate", "dir=.", "--flags", "not-need-init,startup-clear"]
        running.append(subprocess.Popen([*command, *sockets], cwd=state))
        deadline = time.monotonic() + 60
        while not ((state / "s").exists() and (state / "s.ctrl").exists()):
            assert time.monotonic() < deadline
        return Server(tmp_path, f"swtpm:path={state}/s")

    yield make
    for process in running:
        process.kill()
        process.wait()


def test_a_node_is_admitted_by_hand_once_and_from_then_on_by_its_tpm(controller, server):
    node = server()
    assert "no TPM is enrolled" in controller.knocked_by(node)
    assert not node.has_secrets
    assert "admitted by an operator" in controller.admit_by_hand(node)
    node.boot()
    assert "admitted by its TPM" in controller.knocked_by(node)
    assert KIT in node.received
    assert node.key == controller.keys.host_keys_accepted("n1")[0]


@pytest.mark.parametrize(("tpm", "why"), [(False, "it shows no TPM"), (True, "not the enrolled one")])
def test_another_machine_at_its_address_gets_no_key_and_does_not_keep_it_out(controller, server, tpm, why):
    controller.admit_by_hand(node := server())
    node.boot()
    assert why in controller.knocked_by(other := server(tpm))
    assert not other.has_secrets
    assert "has joined" in controller.knocked_by(node)


@pytest.mark.parametrize("own_key", [True, False])
@pytest.mark.parametrize("rule", ["tpm", "manual"])
def test_a_machine_that_has_the_real_node_answer_for_it_gets_no_key(controller, server, rule, own_key):
    controller.rule = rule
    controller.admit_by_hand(node := server())
    controller.reboot(node)
    assert "has joined" not in controller.knocked_by(relay := Relay(node, own_key))
    assert not relay.has_secrets
    assert "has joined" in controller.knocked_by(node)


def test_the_host_key_of_an_earlier_boot_is_no_proof(controller, server):
    controller.admit_by_hand(server())
    (other := server(tpm=False)).root.joinpath("key").write_text(controller.host_key)
    assert "waits to be admitted" in controller.knocked_by(other)


def test_a_site_that_trusts_its_network_admits_any_machine(controller, server):
    controller.rule = "network"
    assert "admitted by its address" in controller.knocked_by(node := server(tpm=False))
    assert node.has_secrets


def test_an_operator_admits_the_machine_whose_console_they_read_and_no_other(controller, server):
    controller.rule = "manual"
    node, other = server(tpm=False), server(tpm=False)
    shown = subprocess.check_output(["ssh-keygen", "-lf", node.root / "key"], text=True).split()[1]
    typed = fingerprints([f"n1={shown}"], ["n1"], needed=True)
    with pytest.raises(Failed, match="No machine waits"):
        admission.approve(controller.given, controller.records, typed)
    controller.knocked_by(other)
    with pytest.raises(Failed, match="another fingerprint"):
        admission.approve(controller.given, controller.records, typed)
    controller.knocked_by(node)
    admission.approve(controller.given, controller.records, typed)
    assert "waits" in controller.knocked_by(other)
    assert not other.has_secrets
    assert "has joined" in controller.knocked_by(node)
    node.boot()
    assert "waits" in controller.knocked_by(node)


@pytest.mark.parametrize("rule", ["manual", "tpm"])
def test_a_node_that_the_controller_reboots_needs_no_one_and_no_other_gets_in_meanwhile(controller, server, rule):
    controller.rule = rule
    controller.admit_by_hand(node := server(tpm=False))
    controller.reboot(node)
    ticket = (node.root / "tigon-ticket").read_text()
    other = server(tpm=False)
    assert "waits" in controller.knocked_by(other)
    assert not other.has_secrets
    assert "admitted by its ticket" in controller.knocked_by(node)
    other.boot(ticket.strip())
    assert "waits" in controller.knocked_by(other)


def test_a_ticket_ends_with_the_boot_time(controller, server, monkeypatch):
    controller.admit_by_hand(node := server(tpm=False))
    controller.reboot(node)
    later = time.time() + 601
    monkeypatch.setattr(time, "time", lambda: later)
    assert "waits" in controller.knocked_by(node)


def test_only_the_node_itself_can_ask_to_be_rebooted(controller, server):
    controller.admit_by_hand(node := server(tpm=False))
    other = server(tpm=False)
    for each in (other, node):
        (each.root / "tigon-wants-reboot").touch()
    (other.root / "joined").write_text((node.root / "joined").read_text())
    assert [controller.knocked_by(each) == "n1 reboots" for each in (other, node)] == [False, True]
    assert [bool(each.kexec) for each in (other, node)] == [False, True]


def test_a_node_with_a_tpm_reboots_through_its_firmware_unless_to_an_image_that_may_not_use_it(controller, server):
    controller.admit_by_hand(node := server())
    controller.reboot(node)
    assert "admitted by its TPM" in controller.knocked_by(node)
    with controller.boots.editing() as stored:
        stored["pools"]["p"] = {"image": "node-0"}
    controller.reboot(node)
    assert "admitted by its ticket" in controller.knocked_by(node)


def test_a_join_that_fails_is_tried_again_with_no_operator(controller, server):
    controller.rule, node = "manual", server(tpm=False)
    node.takes_kit = False
    assert "could not join: /home is not mounted" in controller.admit_by_hand(node)
    node.takes_kit = True
    assert "has joined" in controller.knocked_by(node)


def test_running_nodes_are_enrolled_when_a_site_turns_to_tpms_and_until_they_leave(controller, server):
    controller.rule = "network"
    controller.knocked_by(node := server())
    controller.rule = "tpm"
    assert admission.survey(controller.given, controller.records, ["n1"])["unenrolled"] == ["n1"]
    assert service.enrol_running(controller.given, controller.boots, {"n1"}) == (["enrol the TPMs of n1"], [])
    node.boot()
    assert "admitted by its TPM" in controller.knocked_by(node)
    controller.records.keep_only(["n2"])
    node.boot()
    assert "no TPM is enrolled" in controller.knocked_by(node)


def test_a_running_node_takes_the_host_key_of_a_new_seed(controller, server):
    controller.admit_by_hand(node := server(tpm=False))
    for seeds in (["first", "second"], ["second", "first"], ["second"]):
        controller.use_seeds(*seeds)
        assert service.refresh(controller.given, controller.boots, {"n1"})[1] == []
        assert node.key == controller.keys.host_keys_accepted("n1")[0]


@pytest.mark.parametrize("said", ["", "[1]", "null", "[" * 4000, '{"key": "a\\nb"}', '{"error": "\\u001b[2J"}'])
def test_an_answer_that_is_no_nodes_is_refused(controller, server, said):
    (other := server(tpm=False)).run = lambda *_, **__: Outcome(0, said, "")
    assert (outcome := controller.knocked_by(other)).startswith("n1 is not waiting to join")
    assert outcome.isprintable()


def test_status_names_the_nodes_that_wait_and_the_command(controller, server):
    controller.knocked_by(server(tpm=False))
    assert list(findings._admission({"admission": admission.survey(controller.given, controller.records, [])})) == [
        (
            True,
            "n1 waits to be admitted: no TPM is enrolled for it.",
            "Read the fingerprint on its console, then: tigon admit n1=FINGERPRINT",
        )
    ]


@pytest.mark.parametrize(
    ("word", "why"),
    [("n1", "--unchecked"), ("n1=abc", "16 characters"), ("n1=", "16 characters"), ("n[1-2]=" + "a" * 20, "one node"),
     ("n9=" + "a" * 20, "no node"), ("n[1", "not a node list"), ("=", "Name a node")],
)  # fmt: skip
def test_a_request_that_names_no_one_machine_is_refused(word, why):
    with pytest.raises(BadInput, match=why):
        fingerprints([word], ["n1", "n2"], needed=True)


def test_the_ticket_is_an_archive_that_follows_the_initrd():
    initrd = gzip.compress(b"x")
    added = agent.with_ticket(initrd, "c0ffee")[-(-len(initrd) // 4) * 4 :]
    unpacked = subprocess.run(["cpio", "-i", "--to-stdout", "conf/param.conf"], input=added, capture_output=True)
    assert unpacked.stdout == b"(umask 077; echo c0ffee >/run/tigon-ticket)\n"
