"""The real apt, with a signed mirror in a folder. A build is stood in for by the list of packages that it leaves."""

import hashlib
import os
import shutil
import subprocess

import pytest

from tigon.base.errors import Failed
from tigon.images import guests
from tigon.images.recipe import recipe, software
from tigon.images.updates import Names
from tigon.inventory.store import Store
from tigon.supply import debian, mirrors

pytestmark = pytest.mark.skipif(not shutil.which("apt-get"), reason="images are built with apt")

HELD = {"base": ["libc6"], "tree": ["libc6", "slurmd"], "disk": ["libc6", "slurmd", "linux", "grub"]}
HELD["net"] = ["libc6", "slurmd", "linux"]


@pytest.fixture(scope="module")
def gpg(tmp_path_factory):
    environment = os.environ | {"GNUPGHOME": str(tmp_path_factory.mktemp("gpg"))}

    def run(*arguments, text=""):
        command = ["gpg", "--batch", "--passphrase=", *arguments]
        return subprocess.run(command, input=text.encode(), env=environment, capture_output=True, check=True).stdout

    run("--quick-gen-key", "test@example.org", "ed25519", "sign", "never")
    yield run
    subprocess.run(["gpgconf", "--kill", "all"], env=environment, check=True)


class World:
    def __init__(self, folder, gpg, planned, monkeypatch):
        self.folder, self.gpg, self.planned, self.monkeypatch = folder, gpg, planned, monkeypatch
        self.software, self.store = {"mirror": f"file:{folder}/debian"}, Store(folder / ".tigon/test")
        (key := folder / "key.gpg").write_bytes(gpg("--export"))
        monkeypatch.setattr(debian, "KEYRING", str(key))
        monkeypatch.setattr(mirrors, "SECURITY", f"file:{folder}/official")
        self.move_to("first")
        for suite in ("trixie", "bookworm"):
            self.publish("debian", suite, libc6=1, slurmd=1, linux=1, grub=1, emacs=1)
            self.publish("debian", f"{suite}-updates")
            self.publish("debian-security", f"{suite}-security")

    def move_to(self, control_host):
        self.cache = self.folder / control_host
        self.monkeypatch.setenv("TIGON_CACHE", str(self.cache))

    def publish(self, archive, suite, **versions):
        place, release = self.folder / archive / "dists" / suite, f"Suite: {suite}\nCodename: {suite}\n"
        release += "Date: Wed, 01 Jan 2025 00:00:00 UTC\nSHA256:\n"
        entry = "Package: {0}\nVersion: {1}\nArchitecture: all\nFilename: {0}.deb\nSize: 1\n\n"
        for component in ("main", "contrib", "non-free", "non-free-firmware"):
            index = "".join(entry.format(*each) for each in versions.items() if component == "main").encode()
            (file := place / component / "binary-all/Packages").parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(index)
            release += f" {hashlib.sha256(index).hexdigest()} {len(index)} {file.relative_to(place)}\n"
        (place / "InRelease").write_bytes(self.gpg("--clearsign", text=f"Architectures: all\n{release}"))

    def supply(self):
        return debian.Supply.of(software(self.planned(software=self.software).cluster.site, {}))

    def leave(self, listing, packages, versions):
        if not (file := self.cache / "images" / listing).exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text("".join(f"{name} {versions.get(name, 1)} debian\n" for name in packages))

    def run(self, asks=True, **built_with):
        """Names the node image's parts, and builds those that are new."""
        names = Names(self.store, asks)
        named = names.of_node(recipe(self.planned(software=self.software).cluster.site, {}, []))
        for part, packages in HELD.items():
            self.leave(named[part]["name"] + ("/packages" if part == "net" else ".packages"), packages, built_with)
        names.note_node(named)
        self.notes = " ".join(names.notes)
        return {part: named[part]["name"] for part in HELD}


@pytest.fixture
def world(tmp_path, gpg, planned, monkeypatch):
    return World(tmp_path, gpg, planned, monkeypatch)


@pytest.mark.parametrize(
    ("package", "renamed"),
    [
        ("libc6", ["base", "tree", "disk", "net"]),
        ("slurmd", ["tree", "disk", "net"]),
        ("linux", ["disk", "net"]),
        ("grub", ["disk"]),
        ("emacs", []),
    ],
)
def test_an_update_renames_the_parts_that_hold_the_package_once(world, package, renamed):
    before = world.run()
    world.publish("debian-security", "trixie-security", **{package: "1+deb13u1"})
    after = world.run(**{package: "1+deb13u1"})
    assert [part for part in HELD if before[part] != after[part]] == renamed
    assert (package in world.notes) == bool(renamed)
    assert after["net"].startswith(after["tree"] + "-net")
    assert (world.run(), world.notes) == (after, "")


def test_a_version_that_a_build_passes_over_hides_no_later_update_and_causes_no_further_build(world):
    world.publish("debian", "trixie-updates", slurmd=9)
    pinned = world.run()
    world.publish("debian-security", "trixie-security", emacs=2)
    assert world.run() == pinned
    world.publish("debian-security", "trixie-security", slurmd="1+deb13u1")
    assert world.run()["tree"] != pinned["tree"]


def test_another_control_host_uses_the_same_names_and_sees_updates_too(world):
    first = world.run()
    world.publish("debian-security", "trixie-security", emacs=2)
    world.move_to("second")
    assert world.run() == first
    world.publish("debian-security", "trixie-security", slurmd=2)
    world.move_to("third")
    assert world.run(slurmd=2)["tree"] != first["tree"]


def test_an_image_of_unknown_age_is_not_taken_for_patched(world):
    as_released = recipe(world.planned(software=world.software).cluster.site, {}, [])
    assert [part for part, name in world.run().items() if name == as_released[part]["name"]] == []


def test_without_the_mirror_a_run_keeps_its_images_and_says_so(world):
    before = world.run()
    world.publish("debian-security", "trixie-security", libc6=2)
    world.supply().refresh()  # the update is known, but cannot be fetched
    shutil.rmtree(world.folder / "debian")
    assert world.run() == before
    assert "may lack security updates" in world.notes
    world.move_to("second")
    assert world.run() == before
    assert "does not answer" in world.notes


def test_a_run_on_part_of_the_cluster_keeps_its_images(world):
    before = world.run()
    world.publish("debian-security", "trixie-security", libc6=2)
    assert world.run(asks=False) == before


def test_an_image_for_vms_follows_its_own_release(world, tmp_path):
    pools = {"cpu": {"hypervisor": True, "hardware": {"cores_per_socket": 4, "memory": "16G"}}}
    cluster = world.planned(software=world.software, pools=pools, images={"debian12": {}, "debian13": {}}).cluster

    def run():
        names, found = Names(world.store), {}
        for image, each in guests.recipes(cluster, tmp_path, {}, []).items():
            found[image] = (named := names.of_guest(image, each))["id"]
            world.leave(f"{named['id']}.packages", ["libc6"], {})
            names.note_guest(named)
        return found

    before = run()
    world.publish("debian-security", "bookworm-security", libc6=2)
    assert [image for image, name in run().items() if name != before[image]] == ["debian12"]


@pytest.mark.parametrize("archive", ["debian-security", "debian", "official", "elsewhere"])
def test_a_site_with_a_mirror_gets_security_updates_wherever_they_are(world, archive):
    shutil.rmtree(world.folder / "debian-security")
    world.publish(archive, "trixie-security", libc6="1+deb13u1")
    if archive == "elsewhere":
        with pytest.raises(Failed, match=r"Set cluster_software\.security_mirror"):
            world.supply().require_security()
        world.software["security_mirror"] = f"file:{world.folder}/elsewhere"
    (supply := world.supply()).refresh()
    assert supply.newer({"libc6": "1"}) == ["libc6 1+deb13u1"]
