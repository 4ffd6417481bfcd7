"""A site's own signed repository, in a folder."""

import hashlib
import subprocess

import pytest

pytestmark = pytest.mark.system


def publish(folder, name, fields=""):
    """Makes a repository of one package, and returns the file with its key."""
    control = (
        f"Package: {name}\nVersion: 1\nArchitecture: all\nMaintainer: Test <test@example.org>\nDescription: test\n"
    )
    (folder / "package/DEBIAN").mkdir(parents=True)
    (folder / "package/DEBIAN/control").write_text(control + fields)
    (folder / "keys").mkdir(0o700)
    (repository := folder / "repository").mkdir()
    subprocess.run(["dpkg-deb", "--build", folder / "package", repository / "p.deb"], check=True)

    def describe(file):
        data = (repository / file).read_bytes()
        return hashlib.sha256(data).hexdigest(), len(data)

    index = "Filename: ./p.deb\nSHA256: {}\nSize: {}\n".format(*describe("p.deb"))
    (repository / "Packages").write_text(control + fields + index)
    release = "Date: Wed, 01 Jan 2025 00:00:00 UTC\nSHA256:\n {} {} Packages\n".format(*describe("Packages"))
    script = """gpg --batch --passphrase '' --quick-gen-key test@example.org ed25519 sign never </dev/null
        gpg --clearsign > repository/InRelease; gpg --armor --export > key.asc; gpgconf --kill all"""
    subprocess.run(f"export GNUPGHOME=$PWD/keys; {script}", shell=True, cwd=folder, input=release.encode(), check=True)
    return folder / "key.asc"


@pytest.fixture
def site(tigon, ansible, write_inventory, tmp_path):
    def write(**keys):
        groups = {"controller": ["solo"], "cpu": ["solo"]}
        return write_inventory(tmp_path / "site", groups=groups, lab={"only": True}, **keys)

    def install(name, url, key, status=0, through="control"):
        repositories = {"own": {"url": f"file:{url}", "suite": "./", "key": str(key)}}
        write(software={"packages": [name], "repositories": repositories, "through": through})
        return ansible("playbook", "-i", inventory, "site.yml", "--tags=software", status=status)

    tigon("lab", "up", "-i", inventory := write())
    install.ssh = lambda command, status=0: tigon("lab", "ssh", "-i", inventory, "solo", command, status=status)
    yield install
    tigon("lab", "down", "-i", inventory)


def test_the_control_host_supplies_it_unless_it_is_wrongly_signed_or_would_remove_a_package(site, tmp_path):
    key = publish(tmp_path / "good", "site-tool", "Depends: tree\n")
    other_key = publish(tmp_path / "rival", "site-rival", "Conflicts: lmod\n")
    assert "is not signed" in site("site-tool", tmp_path / "good/repository", other_key, status=2)
    site("site-tool", tmp_path / "good/repository", key)
    site.ssh("dpkg -s site-tool tree")
    assert "conflict with lmod" in site("site-rival", tmp_path / "rival/repository", other_key, status=2)
    site.ssh("dpkg -s lmod")


def test_a_host_can_fetch_from_it_by_itself(site, tmp_path):
    key = publish(tmp_path / "good", "site-tool")
    packed = subprocess.run("tar cz repository | base64", shell=True, cwd=tmp_path / "good", capture_output=True)
    site.ssh(f": > /etc/apt/sources.list; echo '{packed.stdout.decode()}' | base64 -d | tar xz -C /srv")
    site("site-tool", "/srv/repository", key, through="host")
    site.ssh("dpkg -s site-tool")
