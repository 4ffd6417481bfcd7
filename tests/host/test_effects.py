import os
import socket
import subprocess
import sys

import pytest

from tigon.base.errors import Failed
from tigon.host import effects, files, listeners, logins, services
from tigon.host.work import Work

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away, or mount")


def folder(path, owner=2001, group=2001, mode="0700"):
    return {"path": str(path), "state": "directory", "once": True, "owned": True} | {
        "owner": str(owner),
        "group": str(group),
        "mode": mode,
    }


def mended(entry):
    files.ensure([entry], (), work := Work(check=False))
    return work.changes


def rights(path):
    return path.lstat().st_uid, path.lstat().st_gid, path.lstat().st_mode & 0o7777


def faults(**parts):
    return list(effects.faults([{"services": [], "commands": [], "files": [], "mounts": None} | parts]))


@as_root
def test_a_project_folder_that_is_open_to_all_is_reported_and_closed(tmp_path):
    mended(entry := folder(tmp_path / "physics", 0, 3001, "2770"))
    (tmp_path / "physics").chmod(0o777)
    assert "mode 0777" in faults(files=[entry])[0]
    assert mended(entry)
    assert (rights(tmp_path / "physics"), faults(files=[entry]), mended(entry)) == ((0, 3001, 0o2770), [], [])


@as_root
def test_a_scratch_folder_that_another_user_owns_is_taken_back_and_its_files_stay(tmp_path):
    mended(folder(path := tmp_path / "ada", 2002, 2002, "0777"))
    (path / "theirs").touch()
    os.chown(path / "theirs", 2002, 2002)
    assert mended(folder(path))
    assert (rights(path), rights(path / "theirs")[0]) == ((2001, 2001, 0o700), 2002)


@as_root
def test_the_mode_and_group_that_a_user_chose_stay(tmp_path):
    mended(folder(path := tmp_path / "ada", group=3001, mode="0755"))
    assert (mended(folder(path)), rights(path)) == ([], (2001, 3001, 0o755))


@as_root
def test_another_users_link_is_moved_aside_and_not_followed(tmp_path):
    (target := tmp_path / "elsewhere").mkdir(0o755)
    (path := tmp_path / "ada").symlink_to(target)
    assert not mended(folder(path))  # root's own
    os.lchown(path, 2002, 2002)
    assert mended(folder(path))
    assert (rights(path), rights(target)) == ((2001, 2001, 0o700), (0, 0, 0o755))


def test_a_command_runs_while_it_is_not_in_effect_and_fails_if_that_does_not_help(tmp_path, monkeypatch):
    monkeypatch.setattr(services, "STATE", tmp_path)
    mark = tmp_path / "mark"
    command = {"name": "mark", "run": ["touch", str(mark)], "in_effect": ["ls", str(mark)]}
    assert "mark is not in effect: ls: cannot access" in faults(commands=[command])[0]
    for expected in (1, 0):
        services.ensure_commands([command], work := Work(check=False))
        assert (len(work.changes), mark.exists()) == (expected, True)
    with pytest.raises(Failed, match="still not in effect"):
        services.ensure_commands([command | {"in_effect": ["false"]}], Work(check=False))


_REMOUNT = """
import subprocess, sys
from pathlib import Path
from tigon.host import mounts
from tigon.host.work import Work
mounts.STATE = Path(sys.argv[1])
path, fstab = f"{sys.argv[1]}/data", Path(sys.argv[1], "fstab")
fstab.write_text(f"data {path} tmpfs nosuid,nodev,size=1m 0 0\\n")
subprocess.run(["mount", "--bind", fstab, "/etc/fstab"], check=True)
wanted = [{"path": path, "source": "data"}]
mounts.ensure(wanted, Work(check=False))
for options in ("suid", "ro"):
    subprocess.run(["mount", f"--options=remount,{options}", path], check=True)
    print(mounts.fault(path).removeprefix(path))
    mounts.ensure(wanted, Work(check=False))
    print(mounts.fault(path) or "well")
subprocess.run(["mount", "--types=ramfs", "other", path], check=True)
mounts.ensure(wanted, Work(check=False))
"""


@as_root
def test_a_mount_gets_its_flags_back_and_another_file_system_in_its_place_is_refused(tmp_path):
    command = ["unshare", "--mount", sys.executable, "-c", _REMOUNT, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.splitlines() == [" is mounted without nosuid", "well", " is mounted read-only", "well"]
    assert "of type ramfs mounted, in place of data" in done.stderr


def test_a_service_on_loopback_is_no_listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert server.getsockname()[1] not in [each["port"] for each in listeners.listening()]


@as_root
def test_a_listener_is_found_with_its_program_and_a_clients_socket_is_not():
    script = """
import socket
from tigon.host import listeners
server = socket.create_server(("", 8080))
(client := socket.socket(type=socket.SOCK_DGRAM)).bind(("", 0))
print([(each["protocol"], each["port"], each["program"][:6]) for each in listeners.listening()])
"""
    shown = subprocess.check_output(["unshare", "--net", sys.executable, "-c", script], text=True)
    assert shown == "[('tcp', 8080, 'python')]\n"


@pytest.mark.parametrize(
    ("port", "login"),
    [
        (1, {"user": "ops", "password": False}),
        (11, {"user": "ada", "password": True}),
        (12, {"user": "ben", "password": True}),
        (13, None),
    ],
)
def test_the_log_tells_how_a_connection_logged_in(port, login):
    log = """\
Accepted publickey for ops from 192.0.2.1 port 1 ssh2: ED25519 SHA256:x
Accepted password for ada from 192.0.2.1 port 11 ssh2
Partial keyboard-interactive/pam for ben from 192.0.2.1 port 12 ssh2
Accepted publickey for ben from 192.0.2.1 port 12 ssh2: ED25519 SHA256:x
Failed password for eve from 192.0.2.1 port 13 ssh2
"""
    assert logins.accepted(log, "192.0.2.1", port) == login
