import os
import shutil
import subprocess
import sys

import pytest
from labs.lab import Lab

RELEASE = "12bb04f"


class Site:
    """A folder from `tigon init`, and the virtual environment that its operator has Tigon in."""

    def __init__(self, project, folder):
        self.project, self.work, self.folder = project, folder, folder / "site"
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("ANSIBLE_", "MOLECULE_", "VIRTUAL_ENV", "PYTHONPATH"))
        }
        self.environment["PATH"] = f"{folder}/env/bin:{os.environ['PATH']}"

    def run(self, command, folder=None, fails=False):
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", command], cwd=folder or self.folder, env=self.environment,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
        )  # fmt: skip
        assert bool(done.returncode) == fails, done.stdout
        return done.stdout

    def install(self, source):
        self.run(f"uv pip install --compile-bytecode --python env --reinstall-package tigon {source}", self.work)


@pytest.fixture(scope="module")
def site(request, tmp_path_factory):
    """Built by the release."""
    scenario = request.path.parent.parent
    made = Site(scenario.parent.parent, tmp_path_factory.mktemp("upgrade"))
    made.run(f"git -C {made.project} archive --prefix=release/ {RELEASE} | tar -x", made.work)
    made.run(f"uv venv --python {sys.executable} env", made.work)
    made.install("./release")
    made.run("tigon init site && rm -r site/inventory", made.work)
    shutil.copytree(scenario / "inventory", made.folder / "inventory")
    try:
        made.run("tigon lab up && ansible-playbook site.yml")
        yield made
    finally:
        made.run("tigon lab down")


@pytest.fixture(scope="module")
def lab(site):
    return Lab(site.folder, site.folder / "inventory")
