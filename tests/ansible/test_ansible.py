import json
import re

import pytest
import yaml

from tigon.ansible import request
from tigon.site.roles import values
from tigon.site.schema import reference


@pytest.mark.parametrize("kind", ["module", "filter", "lookup", "connection", "inventory", "vars"])
def test_every_module_and_plugin_has_text_for_ansible_doc(ansible, project, kind):
    folder = project / ("library" if kind == "module" else f"{kind}_plugins")
    names = (
        ["hostlist", "hostlist_expand", "vm_sizes"] if kind == "filter" else [path.stem for path in folder.glob("*.py")]
    )
    documents = json.loads(ansible("doc", "--json", "-t", kind, *names))
    assert len(documents) == len(names) > 0
    assert all(document["doc"]["description"] for document in documents.values())


def test_tigon_ensure_documents_exactly_its_options(ansible):
    documented = json.loads(ansible("doc", "--json", "tigon_ensure"))["tigon_ensure"]["doc"]["options"]
    assert {name: set(option.get("suboptions", ())) for name, option in documented.items()} == {
        name: set(option.get("options", ())) for name, option in request.OPTIONS.items()
    }


def test_every_role_specifies_exactly_its_variables(project):
    for role in (project / "roles").iterdir():
        specified = yaml.safe_load((role / "meta/argument_specs.yml").read_text())["argument_specs"]["main"]["options"]
        defaults = role / "defaults/main.yml"
        assert set(specified) == set(yaml.safe_load(defaults.read_text()) if defaults.exists() else ()), role.name


def test_the_filters_work_in_a_playbook(ansible):
    host = "{'sockets': 2, 'cores_per_socket': 2, 'memory': '16G'}"
    expression = "{{ ['n099', 'n100'] | hostlist }} {{ 'a[1-2]' | hostlist_expand | join('+') }} "
    expression += f"{{{{ {host} | vm_sizes(reserve={{'cores': 0}}) | map(attribute='per_host') | join('+') }}}}"
    output = ansible("adhoc", "localhost", "-m", "debug", "-a", json.dumps({"msg": expression}))
    assert "n[099-100] a1+a2 4+2+1" in output


def test_other_file_systems_get_their_clients_and_keep_secrets_out_of_fstab(ansible, planned, project, tmp_path):
    filesystems = {
        "a": {"type": "cephfs", "source": "mon:/a", "options": "name=hpc", "secret": "hunter2"},
        "b": {"type": "lustre", "source": "mgs@o2ib:/b", "packages": ["my-lustre"]},
        "c": {"type": "beegfs", "source": "mgmtd", "secret": "hunter2"},
        "d": {"source": "filer:/d"},
    }
    mounts = values.for_host(planned(filesystems=filesystems, addresses={"mgmt": "10.0.0.1"}), "n1")["mounts"]
    (role := tmp_path / "role/tasks").mkdir(parents=True)
    for part in ("templates", "vars"):
        (role.parent / part).symlink_to(project / "roles/filesystems" / part)
    copy = {"content": "{{ lookup('template', 'mounting.yml.j2') }}", "dest": str(tmp_path / "out")}
    (role / "main.yml").write_text(yaml.safe_dump([{"copy": copy}]))
    play = {
        "hosts": "localhost",
        "gather_facts": False,
        "vars": {"filesystems_mounts": mounts},
        "roles": [str(role.parent)],
    }
    (tmp_path / "play.yml").write_text(yaml.safe_dump([play]))
    ansible("playbook", tmp_path / "play.yml")
    wanted = yaml.safe_load((tmp_path / "out").read_text())
    assert wanted["packages"] == ["ceph-common", "my-lustre", "beegfs-client-dkms", "beegfs-utils", "nfs-common"]
    assert wanted["files"][1]["content"].replace("_netdev,nosuid,nodev", "*").splitlines() == [
        "mon:/a /a ceph *,name=hpc,secretfile=/etc/tigon/secrets/filesystem_a 0 0",
        "mgs@o2ib:/b /b lustre * 0 0",
        "beegfs_nodev /c beegfs *,cfgFile=/etc/beegfs/tigon-c.conf 0 0",
        "filer:/d /d nfs * 0 0",
    ]
    assert "connAuthFile = /etc/tigon/secrets/filesystem_c" in wanted["files"][0]["content"]


def test_the_reference_page_is_the_schemas(project):
    assert (project / "docs/keys.md").read_text() == reference.page(), "Run: tigon schema --markdown > docs/keys.md"


def test_the_manuals_examples_are_sound_inventories(project, planned):
    examples = re.findall(r"```yaml\n(cluster_.*?)```", (project / "docs/inventory.md").read_text(), re.DOTALL)
    keys = {key.removeprefix("cluster_"): value for text in examples for key, value in yaml.safe_load(text).items()}
    assert len(planned(groups={"phys": ["phys001", "phys002"], "gpu": ["gpu1"]}, **keys).partitions) == 3
