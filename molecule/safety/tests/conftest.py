import shutil

import pytest


@pytest.fixture
def edits(lab):
    """For a test that edits the inventory: afterwards the cluster is again the one that it began with."""
    yield
    shutil.copytree(lab.scenario / "start", lab.inventory, dirs_exist_ok=True)
    lab.playbook("site.yml")
