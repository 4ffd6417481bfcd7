import contextlib
import subprocess
import tempfile
from pathlib import Path

import openstack
import pytest
import yaml
from labs.states import step


class Stack:
    """The lab's OpenStack through the plain SDK, so that none of Tigon's code judges itself."""

    def __init__(self, lab, folder):
        self.lab, self.file = lab, lab.inventory / ".tigon/_lab/clouds.yaml"
        entries = yaml.safe_load(self.file.read_text())["clouds"]
        self.tenant, self.admin = (
            openstack.connect(load_yaml_config=False, load_envvars=False, **entries[name])
            for name in ("lab", "lab-admin")
        )
        self.blank = folder / "blank.qcow2"
        subprocess.run(["qemu-img", "create", "-qf", "qcow2", self.blank, "1M"], check=True)

    def flavour(self, name):
        (found,) = [each for each in self.tenant.compute.flavors() if each.name.startswith(f"stack.{name}.")]
        return found

    def boot(self, name, flavour, **options):
        """A server that is not the cluster's. It has an empty disk."""
        image = self.tenant.image.find_image("blank") or self.tenant.create_image(
            "blank", filename=str(self.blank), disk_format="qcow2", container_format="bare"
        )
        made = self.tenant.compute.create_server(
            name=name, flavor_id=flavour.id, image_id=image.id, **{"networks": "none"} | options
        )
        return self.lab.eventually(
            lambda: (server := self.tenant.compute.get_server(made.id)).status != "BUILD" and server
        )

    def delete(self, *servers):
        for server in servers:
            self.tenant.compute.delete_server(server.id)
        self.lab.eventually(lambda: not {server.id for server in servers} & {server.id for server in self.servers()})

    def servers(self):
        return list(self.tenant.compute.servers())

    @contextlib.contextmanager
    def quota(self, cores):
        place = f"/os-quota-sets/{self.tenant.current_project_id}"
        self.admin.compute.put(place, json={"quota_set": {"cores": cores, "force": True}}, raise_exc=True)
        try:
            yield
        finally:
            self.admin.compute.delete(place, raise_exc=True)


@step
def borrowed(lab):
    """A second cloud, in which the tenant uses a flavour that is not the cluster's."""
    with tempfile.TemporaryDirectory() as folder:
        Stack(lab, Path(folder)).admin.compute.create_flavor(name="m3 large", vcpus=8, ram=16384, disk=30)
    with lab.editing() as values:
        values["cluster_clouds"]["guest"] = {"kind": "openstack"}
        values["cluster_pools"]["lent"] = {"cloud": "guest", "flavour": "m3 large", "elastic": 1}
    lab.playbook("site.yml")


@pytest.fixture
def stack(lab, tmp_path_factory):
    return Stack(lab, tmp_path_factory.mktemp("stack"))
