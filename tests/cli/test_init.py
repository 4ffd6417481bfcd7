def test_a_new_site_plans_the_lab_and_its_playbook_loads(tigon, ansible, tmp_path):
    tigon("init", tmp_path / "site")
    assert tigon("plan", "--json", cwd=tmp_path / "site")["partitions"]["physical"]["nodes"] == "phys[1-2]"
    assert "The node daemon runs" in ansible("playbook", "site.yml", "--list-tasks", cwd=tmp_path / "site")


def test_a_cloned_site_is_linked_again_and_keeps_its_edits(tigon, tmp_path):
    tigon("init", tmp_path)
    (tmp_path / ".tigon-share").unlink()
    (tmp_path / "inventory/hosts.yml").write_text("mine")
    tigon("init", tmp_path)
    assert (tmp_path / "playbooks/verify.yml").is_file()
    assert (tmp_path / "inventory/hosts.yml").read_text() == "mine"


def test_a_folder_with_other_things_in_it_is_left_alone(tigon, tmp_path):
    (tmp_path / "site.yml").write_text("mine")
    assert "neither empty nor a Tigon site" in tigon("init", tmp_path, status=2)
    assert [path.name for path in tmp_path.iterdir()] == ["site.yml"]


def test_a_lab_inventory_reaches_no_host_while_its_lab_is_down(tigon, ansible, tmp_path):
    tigon("init", tmp_path)
    output = ansible("playbook", "site.yml", cwd=tmp_path, status=2)
    assert "Run: tigon lab up" in output
    assert "No other run is changing" not in output


def test_an_inventory_too_large_for_a_lab_is_refused(tigon):
    assert "up to 64 hosts, and this inventory has 1,003" in tigon("lab", "up", "-i", "inventories/nemo", status=2)
