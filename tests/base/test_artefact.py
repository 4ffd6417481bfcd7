import os
import subprocess
import sys
import time

import grimp
import pytest

from tigon.base import artefact
from tigon.host import code

# What the roles install from Debian, for the parts that need it.
LIBRARIES = {
    "tigon.clouds.aws": {"boto3", "botocore"},
    "tigon.clouds.gce": {"google", "google_auth_httplib2", "googleapiclient", "httplib2"},
    "tigon.clouds.openstack": {"keystoneauth1", "openstack", "requests"},
    "tigon.monitoring.metrics": {"prometheus_client"},
    "tigon.portal": {"fastapi", "jinja2", "pam", "starlette", "uvicorn"},
    "tigon.realtime": {"numpy"},
    "tigon.spot.staging": {"boto3", "botocore"},
    "tigon.vm.nova": {"keystoneauth1", "nova", "openstack"},
}
IMPORT_ALL = """import importlib, sys
sys.path.insert(0, sys.argv[1])
for name in sys.argv[2:]:
    try:
        importlib.import_module(name)
    except ModuleNotFoundError as error:
        print(name, error.name.partition(".")[0])
"""


@pytest.fixture(scope="module")
def contents():
    return artefact.contents()


@pytest.fixture
def folder(tmp_path, contents):
    (tmp_path / "tigon.pyz").write_bytes(artefact.archive(contents))
    return tmp_path


def modules(contents):
    names = (name.removesuffix(".py") for name in contents if name.startswith("tigon/") and name.endswith(".py"))
    return sorted(name.removesuffix("/__init__").replace("/", ".") for name in names)


def allowed(module):
    return {library for part, libraries in LIBRARIES.items() if module.startswith(part) for library in libraries}


def test_no_module_needs_anything_that_its_hosts_lack(contents):
    """This sees the imports inside functions too."""
    graph = grimp.build_graph(
        "tigon", include_external_packages=True, exclude_type_checking_imports=True, cache_dir=None
    )
    present = {*modules(contents), *sys.stdlib_module_names, "hostlist"}
    lacking = {
        name: graph.find_modules_directly_imported_by(name) - present - allowed(name) for name in modules(contents)
    }
    assert {name: missing for name, missing in lacking.items() if missing} == {}


def test_every_module_is_imported_from_the_archive_with_no_library_but_its_own(folder, contents):
    names = [name for name in modules(contents) if not name.endswith("__main__")]
    command = [sys.executable, "-ISB", "-c", IMPORT_ALL, folder / "tigon.pyz", *names]
    missed = map(str.split, subprocess.check_output(command, text=True).splitlines())
    assert [(name, library) for name, library in missed if library not in allowed(name)] == []


def test_an_installed_version_runs_a_module_and_packs_the_same_archive(folder):
    code.install(folder, with_bytecode=True, booted=0)
    python = [sys.executable, "-ISB"]
    assert "usage: tigon-cluster" in subprocess.check_output(
        [*python, folder / "run", "tigon.controller", "-h"], text=True
    )
    pack = "import sys; sys.path.insert(0, sys.argv[1]); from tigon.base.artefact import *"
    pack += "; sys.stdout.buffer.write(archive(contents()))"
    assert subprocess.check_output([*python, "-c", pack, folder / "current"]) == (folder / "tigon.pyz").read_bytes()


def test_a_file_that_was_edited_by_hand_is_found_and_put_right(folder):
    code.install(folder, with_bytecode=False, booted=0)
    assert code.is_current(folder)
    (folder / "current/tigon/monitoring/health.py").write_text("")
    assert not code.is_current(folder)
    code.install(folder, with_bytecode=False, booted=0)
    assert code.is_current(folder)


def test_a_former_version_stays_until_no_process_can_be_using_it(folder, contents):
    code.install(folder, with_bytecode=False, booted=0)
    os.utime(first := (folder / "current").resolve(), (1, 1))  # installed long before this boot
    (folder / "tigon.pyz").write_bytes(artefact.archive(contents | {"tigon/new.py": b""}))
    code.install(folder, with_bytecode=False, booted=time.time() - 3600)
    assert (first.exists(), (folder / "current/tigon/new.py").exists()) == (True, True)
    code.install(folder, with_bytecode=False, booted=time.time() + 3600)
    assert list((folder / "versions").iterdir()) == [(folder / "current").resolve()]
