"""The manual's steps for moving in, from one lab to another."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from labs.recap import assert_unchanged

pytestmark = pytest.mark.system

OLD_CONF = """ClusterName=test
SlurmctldHost=solo
NodeName=solo CPUs=2 RealMemory=1500
PartitionName=batch Nodes=ALL Default=YES AllowAccounts=legacy
"""


def test_an_imported_cluster_is_built_with_the_old_history(project, tigon, ansible, write_inventory, tmp_path):
    manual = (project / "docs/changing.md").read_text().partition("## Moving in")[2]
    importing, dumping, keys = re.findall(r"```\w+\n(.*?)```", manual, re.DOTALL)
    groups = {"controller": ["solo"], "cpu": ["solo"]}
    old, new = write_inventory(tmp_path / "former", groups=groups, lab={"only": True}), tmp_path / "imported"

    def ssh(inventory, command):
        return tigon("lab", "ssh", "-i", inventory, "solo", command)

    try:
        tigon("lab", "up", "-i", old)
        ansible("playbook", "-i", old, "site.yml")
        ssh(old, "sacctmgr -i add account legacy fairshare=42 && srun -J of-old true")
        ssh(
            old,
            f"until sacct -nX | grep -q COMPLETED; do sleep 0.5; done; systemctl stop slurmctld slurmdbd; {dumping}",
        )
        config = tigon("lab", "status", "--json", "-i", old)["ssh_config"]
        dump = subprocess.run(
            ["ssh", "-F", config, "solo", "cat accounting.sql.gz"], capture_output=True, check=True
        ).stdout
        tigon("lab", "down", "-i", old)

        (tmp_path / "old").mkdir()
        (tmp_path / "old/slurm.conf").write_text(OLD_CONF)
        script = f"PATH={Path(sys.executable).parent}:$PATH\n{importing}"
        subprocess.run(["sh", "-ec", script], cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True, check=True)
        (new / "group_vars/controller.yml").write_text(keys + "cluster_lab: {only: true}\n")
        (new / "files").mkdir()
        (new / "files/accounting.sql.gz").write_bytes(dump[: len(dump) // 2])
        tigon("lab", "up", "-i", new)
        assert "The dump is cut short" in ansible("playbook", "-i", new, "site.yml", status=2)
        (new / "files/accounting.sql.gz").write_bytes(dump)
        ansible("playbook", "-i", new, "site.yml")
        assert "9000000" in ansible("playbook", "-i", new, "playbooks/verify.yml")
        assert_unchanged(ansible("playbook", "-i", new, "site.yml"))
        assert ssh(new, "sacct -anPX -S now-1day -o jobid,jobname,state").split()[0] == "1|of-old|COMPLETED"
        assert ssh(new, "sacctmgr -nP list assoc account=legacy format=user,share").split() == ["|42", "tigon-proof|1"]
    finally:
        for inventory in (old, new):
            tigon("lab", "down", "-i", inventory)
