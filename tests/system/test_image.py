import json
import os
import re
import subprocess
import uuid
from pathlib import Path

import pytest

pytestmark = pytest.mark.system


def as_root(*command):
    return subprocess.run(["sudo"] * bool(os.getuid()) + list(command), capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def image(ansible):
    output = ansible("playbook", "playbooks/images.yml", "-e", '{"tigon_image_disk": false}')
    return dict(re.findall(r"^ +(name|base|tree|tree_packages): (\S+)", output, re.MULTILINE))


@pytest.mark.quick
def test_an_unchanged_image_is_not_built_again(ansible, image):
    inode = as_root("stat", "-c%i", f"{image['tree']}/etc/tigon-image")
    output = ansible("playbook", "playbooks/images.yml", "-e", '{"tigon_image_disk": false}')
    assert image["name"] in output
    assert "changed=1" not in output
    assert as_root("stat", "-c%i", f"{image['tree']}/etc/tigon-image") == inode != ""


@pytest.mark.quick
def test_it_lists_its_packages(image):
    versions = dict(line.split()[:2] for line in Path(image["tree_packages"]).read_text().splitlines())
    assert versions["slurmd"].startswith("24.11")
    assert versions["apptainer"] == "1.4.5"


@pytest.mark.quick
@pytest.mark.parametrize("part", ["base", "tree"])
def test_it_holds_no_key_password_or_machine_id(image, part):
    root = image[part]
    assert as_root("stat", "-c%s", f"{root}/etc/machine-id") == "0\n"
    assert {line.split(":")[1].strip("!*") for line in as_root("cat", f"{root}/etc/shadow").splitlines()} == {""}
    folders = [f"{root}/{folder}" for folder in ("etc", "root", "home", "var")]
    assert as_root("grep", "-rlE", "BEGIN.*PRIVATE KEY", *folders) == ""
    names = r".*/(ssh_host_.*|authorized_keys|munge\.key|slurm\.(key|jwks)|random-seed|credential\.secret)"
    assert as_root("find", *folders, "-regextype", "egrep", "-regex", names) == ""


@pytest.mark.usefixtures("image")
def test_a_change_to_a_role_installs_no_package_again(ansible, tmp_path, monkeypatch):
    (tasks := tmp_path / "mark/tasks").mkdir(parents=True)
    (tasks / "main.yml").write_text(f"- ansible.builtin.copy: {{dest: /etc/mark, content: '{uuid.uuid4()}'}}")
    monkeypatch.setenv("ANSIBLE_ROLES_PATH", f"roles:{tmp_path}")
    keys = {"tigon_image_disk": False, "cluster_images": {"node": {"roles": ["mark"]}}}

    def build():
        output = ansible("playbook", "playbooks/images.yml", "-e", json.dumps(keys))
        as_root("rm", "-r", re.search(r"^ +tree: (\S+)", output, re.MULTILINE)[1])
        return output

    build()  # in case Debian has had an update since the layers were made
    (tasks / "main.yml").write_text("[]")
    output = build()
    assert "Building the image" in output
    assert "Installing" not in output
