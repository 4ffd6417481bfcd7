import json
import os
import shutil
import subprocess
import sys

import pytest

pytestmark = pytest.mark.system


def shell(command, folder, environment=None):
    variables = {name: value for name, value in os.environ.items() if name not in ("VIRTUAL_ENV", "PYTHONPATH")}
    if environment:
        variables["PATH"] = f"{environment}/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    done = subprocess.run(
        command, shell=True, cwd=folder, env=variables, capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(what, folder):
    shell(f"uv venv --python {sys.executable} env && uv pip install --compile-bytecode --python env {what}", folder)
    return folder / "env"


@pytest.mark.quick
def test_the_installed_wheel_builds_a_cluster_that_runs_a_job(project, write_inventory, tmp_path):
    shell(f"uv build --wheel --out-dir {tmp_path}", project)
    environment, site = install("tigon-*.whl", tmp_path), tmp_path / "site"
    shell("tigon init site && rm -r site/inventory", tmp_path, environment)
    groups, users = {"controller": ["solo"], "cpu": ["solo"]}, {"researcher": {"uid": 2001}}
    write_inventory(site / "inventory", groups=groups, lab={"only": True}, users=users)
    try:
        shell("tigon lab up && ansible-playbook site.yml", site, environment)
        assert shell("tigon lab ssh researcher@solo srun hostname", site, environment) == "solo\n"
    finally:
        shell("tigon lab down", site, environment)


def test_a_site_made_from_the_wheel_builds_the_same_cluster(project, tigon, tmp_path):
    shell(f"uv build --wheel --out-dir {tmp_path}", project)
    environment, site = install("tigon-*.whl", tmp_path), tmp_path / "site"
    try:
        shell("tigon init site", tmp_path, environment)
        # One image for VMs is proof enough, and each takes minutes to build.
        shell(
            "sed -i /debian12/d inventory/group_vars/all.yml && tigon lab up && ansible-playbook site.yml",
            site,
            environment,
        )
        assert shell("ansible-playbook playbooks/verify.yml", site, environment).count(" COMPLETED ") == 9
        built = shell("tigon lab ssh researcher@login1 \"sinfo -h -o '%R %N'\"", site, environment)
    finally:
        shell("tigon lab down", site, environment)
    planned = tigon("plan", "--json")["partitions"]
    assert built.splitlines() == [f"{name} {partition['nodes']}" for name, partition in planned.items()]


@pytest.mark.quick
def test_a_site_can_be_made_from_a_git_url(project, tigon, tmp_path):
    shutil.copytree(
        project, tmp_path / "source", symlinks=True, ignore=shutil.ignore_patterns(".venv", ".git", ".*_cache")
    )
    shell(
        "git init -q && git add -A && git -c user.name=test -c user.email=test@example.org commit -qm all",
        tmp_path / "source",
    )
    environment = install(f"git+file://{tmp_path}/source", tmp_path)
    needed = shell("git ls-files site.yml playbooks roles library images '*_plugins/*'", tmp_path / "source").split()
    (share,) = environment.glob("lib/*/site-packages/tigon/share")
    assert "roles/slurm/tasks/main.yml" in needed
    assert [name for name in needed if not (share / name).is_file()] == []
    shutil.rmtree(tmp_path / "source")
    shell("tigon init site && cd site && ansible-playbook playbooks/check.yml", tmp_path, environment)
    assert (
        json.loads(shell("tigon plan --json", tmp_path / "site", environment))["name"]
        == tigon("plan", "--json")["name"]
    )
