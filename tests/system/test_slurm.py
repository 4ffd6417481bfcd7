"""Against Slurm's own programs, on a cluster whose one host does everything."""

import io
import random
import subprocess
import tarfile

import pytest

from tigon.base.nodelist import expand, fold
from tigon.inventory import offline
from tigon.site.plan.plan import Plan
from tigon.slurm.config import conf

pytestmark = pytest.mark.system

# Another cluster's controller, in namespaces of its own, with the lab's key and accounting daemon.
START = """
set -e
work=$(mktemp -d); chmod 755 $work; cp -a /etc/slurm/. $work; tar x -C $work
mount --bind $work /etc/slurm
mount -t tmpfs -o uid=64030 tmpfs /var/lib/slurm/slurmctld
mount -t tmpfs -o uid=64030,X-mount.mkdir tmpfs /run/slurmctld
echo 'hosts: files' > $work/nss; echo 'passwd: files' >> $work/nss; echo 'group: files' >> $work/nss
mount --bind $work/nss /etc/nsswitch.conf
(echo "$(getent ahostsv4 solo | awk '{print $1; exit}') $1"; cat /etc/hosts $work/nodes) > $work/hosts
mount --bind $work/hosts /etc/hosts
hostname $1
setpriv --reuid=slurm --regid=slurm --clear-groups slurmctld -D > $work/log 2>&1 &
for try in $(seq 60); do
    sinfo --all -h -o '%R %D' 2>/dev/null && exit
    kill -0 $! || break
    sleep 2
done
tail -30 $work/log >&2; exit 1
"""


@pytest.fixture(scope="module")
def solo(tigon, ansible, write_inventory, tmp_path_factory):
    inventory = write_inventory(
        tmp_path_factory.mktemp("solo"),
        groups={"controller": ["solo"], "cpu": ["solo"]},
        partitions={"none": {}, "batch": {"pools": ["cpu"]}, "nothing": {"nodes": ""}},
        lab={"only": True},
    )
    try:
        tigon("lab", "up", "-i", inventory)
        ansible("playbook", "-i", inventory, "site.yml")
        config = tigon("lab", "status", "--json", "-i", inventory)["ssh_config"]

        def run(command, stdin=b""):
            done = subprocess.run(["ssh", "-F", config, "solo", command], input=stdin, capture_output=True)
            assert done.returncode == 0, done.stderr.decode()
            return done.stdout.decode()

        run.inventory = inventory
        yield run
    finally:
        tigon("lab", "down", "-i", inventory)


def test_one_host_whose_hardware_was_asked_runs_jobs_beside_two_empty_partitions(solo, ansible):
    assert ansible("playbook", "-i", solo.inventory, "playbooks/verify.yml").count(" COMPLETED ") == 2
    assert solo("sinfo -h -o '%P %D'").split() == ["none", "0", "batch*", "1", "nothing", "0"]


def test_slurm_expands_our_node_lists_to_the_same_names_and_we_expand_its(solo):
    chance = random.Random(1)

    def name():
        number = f"{chance.choice([0, 1, 2, 8, 9, 10, 11, 98, 99, 100, 101]):0{chance.randint(1, 4)}}"
        return chance.choice(["n{}", "cn-{}", "r1n{}", "r2n{}", "r{}n1", "n{}-ib", "n{}.x.org", "{}a", "login"]).format(
            number
        )

    sets = [sorted({name() for _ in range(chance.randint(1, 60))}) for _ in range(150)]
    script = "while read -r list; do scontrol show {} $list | paste -sd' '; done"
    shown = solo("set -f; " + script.format("hostnames"), "".join(fold(names) + "\n" for names in sets).encode())
    assert [line.split() for line in shown.splitlines()] == [expand(fold(names)) for names in sets]
    theirs = solo(
        "set -f; " + script.format("hostlistsorted"), "".join(",".join(names) + "\n" for names in sets).encode()
    )
    assert [sorted(expand(line)) for line in theirs.splitlines()] == sets


@pytest.mark.parametrize("example", ["spartan", "nemo", "formosa3", "cori"])
def test_a_real_slurmctld_starts_on_the_example(solo, tigon, project, example):
    plan = Plan(offline.load([str(project / "inventories" / example)]).cluster)
    files = conf.files(plan) | {"slurm.conf": tigon("plan", "-i", f"inventories/{example}", "--slurm-conf")}
    # A run would give each node its address. An offline plan has only names, and slurmctld hangs on unknown ones.
    files["nodes"] = "".join(f"127.1.{at // 250}.{at % 250 + 1} {name}\n" for at, name in enumerate(plan.nodes))
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
        for name, text in (files | {"start": START}).items():
            (entry := tarfile.TarInfo(name)).size = len(text.encode())
            tar.addfile(entry, io.BytesIO(text.encode()))
    solo(
        "systemctl stop slurmctld slurmd; cat > /tmp/example.tar; tar xf /tmp/example.tar -C /tmp start",
        archive.getvalue(),
    )
    shown = solo(f"unshare -mupf --kill-child sh /tmp/start {plan.cluster.controller} < /tmp/example.tar")
    assert {name: int(count) for name, count in map(str.split, shown.splitlines())} == {
        name: len(nodes) for name, nodes in plan.partitions.items()
    }
