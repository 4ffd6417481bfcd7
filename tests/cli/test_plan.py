import re

import pytest

from tigon.base.nodelist import expand

INI = "[controller]\nmgmt\n\n[cpu]\nn[1:2]\n"


@pytest.mark.parametrize(
    ("name", "nodes", "partitions"),
    [("lab", 7, 4), ("spartan", 197, 24), ("nemo", 1000, 2), ("formosa3", 76, 6), ("cori", 9688 + 2388, 3)],
)
def test_each_example_is_planned(tigon, name, nodes, partitions):
    plan = tigon("plan", "-i", f"inventories/{name}", "--json")
    assert len({node for partition in plan["partitions"].values() for node in expand(partition["nodes"])}) == nodes
    assert len(plan["partitions"]) == partitions


def test_the_table_and_json_show_spartans_flavours(tigon):
    flavour = tigon("plan", "-i", "inventories/spartan", "--json")["flavours"][1]
    assert [flavour[key] for key in ("name", "vcpus", "ram_mib", "per_host")] == ["hpc.large", 8, 65536, 4]
    assert "nectar hpc.large 8 64 GiB" in " ".join(tigon("plan", "-i", "inventories/spartan").split())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_read_like_clean_ones(tigon, write_inventory, tmp_path, encoding):
    clean = tigon("plan", "-i", write_inventory(tmp_path), "--json")
    (tmp_path / "hosts.yml").unlink()
    (tmp_path / "hosts").write_bytes(INI.replace("\n", "\r\n").encode(encoding))
    variables = tmp_path / "group_vars/all.yml"
    variables.write_bytes(variables.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert tigon("plan", "-i", tmp_path, "--json") == clean


@pytest.mark.parametrize(
    ("file", "more", "words"),
    [
        ("hosts.yml", "cpu:\n  hosts:\n    n9:\n", "duplicate mapping key 'cpu'"),
        ("group_vars/all.yml", "cluster_name: again\n", "duplicate mapping key 'cluster_name'"),
        ("group_vars/all.yml", "cluster_users: [\n", "all.yml"),
        ("group_vars/all.yml", "cluster_slurm: '{{ nowhere }}'\n", "cluster_slurm: 'nowhere' is undefined"),
        ("group_vars/all.yml", "cluster_hooks: {prolog: [files/none.sh]}\n", "cluster_hooks.prolog: there is no file"),
        ("group_vars/all.yml", "cluster_user: {}\n", 'cluster_user: unknown key. Did you mean "cluster_users"?'),
        ("group_vars/all.yml", "Cluster_Slurm: {}\n", 'unknown key. Did you mean "cluster_slurm"?'),
        ("group_vars/cpu.yml", "cluster_slurm: {MaxArraySize: 5}\n", "is set for cpu, where it has no effect"),
    ],
)
def test_an_inventory_that_cannot_be_read_exits_with_2(tigon, write_inventory, tmp_path, file, more, words):
    with (write_inventory(tmp_path) / file).open("a") as stream:
        stream.write(more)
    assert words in tigon("plan", "-i", tmp_path, status=2)


def test_a_disk_image_beside_the_hosts_is_named_and_may_lie_in_files(tigon, write_inventory, tmp_path):
    (disk := write_inventory(tmp_path) / "guest.img").write_bytes(bytes(range(256)) * 40)
    assert "guest.img is not text" in tigon("plan", "-i", tmp_path, status=2)
    (tmp_path / "files").mkdir()
    disk.rename(tmp_path / "files/guest.img")
    assert tigon("plan", "-i", tmp_path, "--json")["name"]


def test_a_missing_inventory_is_named(tigon, tmp_path):
    assert "There is no inventory at nowhere" in tigon("plan", "-i", "nowhere", status=2)
    assert "name one with -i" in tigon("plan", status=2, cwd=tmp_path)


def test_values_may_come_from_templates_and_from_vault(tigon, ansible, write_inventory, tmp_path):
    inventory = write_inventory(tmp_path / "site", name="{{ hidden }}", secrets={"slurm_key": "{{ key }}"})
    (password := tmp_path / "password").write_text("open sesame\n")
    (inventory / "group_vars/controller.yml").write_text(f"key: {'k' * 40}\n")
    ansible("vault", "encrypt", "--vault-password-file", password, inventory / "group_vars/controller.yml")
    inline = ansible("vault", "encrypt_string", "--vault-password-file", password, "--name", "hidden", "secretive")
    with (inventory / "group_vars/all.yml").open("a") as stream:
        stream.write(inline + "\n")
    assert "Give --vault-password-file" in tigon("plan", "-i", inventory, status=2)
    plan = tigon("plan", "-i", inventory, "--json", "--vault-password-file", password)
    assert plan["name"] == "secretive"
    assert "k" * 40 not in str(plan)


def test_planning_writes_nothing(tigon, write_inventory, tmp_path):
    before = sorted(write_inventory(tmp_path).rglob("*"))
    tigon("plan", "-i", tmp_path, "--slurm-conf")
    assert sorted(tmp_path.rglob("*")) == before


def test_a_variable_of_the_sites_other_roles_is_named_and_never_read(tigon, write_inventory, tmp_path):
    with (write_inventory(tmp_path) / "group_vars/all.yml").open("a") as stream:
        stream.write("cluster_domain: '{{ known_only_to_that_role }}'\n")
    assert [each for each in tigon("plan", "-i", tmp_path, "--json")["warnings"] if "cluster_domain" in each]


def test_every_misspelt_role_is_named_with_the_nearest(tigon, write_inventory, tmp_path):
    (tmp_path / "roles/site_backup/tasks").mkdir(parents=True)
    (inventory := tmp_path / "inventory").mkdir()
    with (write_inventory(inventory) / "group_vars/all.yml").open("a") as stream:
        stream.write("cluster_software: {roles: [site_backup, site_bakup, community.general.other]}\n")
        stream.write("cluster_images: {node: {roles: [nvidea]}}\n")
    _, first, second = tigon("plan", "-i", inventory, status=2).strip().splitlines()
    assert re.search(r'cluster_software.roles: no role "site_bakup" .* Did you mean "site_backup"', first)
    assert re.search(r'cluster_images.node.roles: no role "nvidea" .* Did you mean "nvidia"', second)
