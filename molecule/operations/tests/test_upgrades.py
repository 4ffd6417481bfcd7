import json
import re
import subprocess

import pytest

from tigon.base.share import cache

pytestmark = [pytest.mark.after("two_controllers"), pytest.mark.usefixtures("stream")]

IMAGED = ["net1", "net2", "net3", "rc001"]
DAEMONS = {"db": "slurmdbd", "mgmt": "slurmctld", "mgmt2": "slurmctld", "phys1": "slurmd", "login1": "sackd"}


def images(lab, site):
    return {node: lab.eventually(lambda node=node: image(site, node)) for node in IMAGED}


def image(site, node):
    return site.lab.host("mgmt").run(f"ssh -o BatchMode=yes {node} cat /etc/tigon-image || true").stdout


def set_image(lab, **values):
    with lab.editing() as keys:
        keys["cluster_images"] = {"node": values}


def roll(lab):
    return json.loads(lab.admin("mgmt", "cat /var/lib/tigon-nodes/images.json"))["roll"]


def reimage(lab, **options):
    return " ".join(lab.playbook("playbooks/reimage.yml", tigon_image_disk=False, **options).split())


def test_a_bad_image_stops_at_its_first_node_and_going_back_is_one_command(lab, site):
    before = images(lab, site)
    set_image(lab, roles=["broken"])
    output = reimage(lab, status=2)
    failed = re.search(r"has stopped: (\w+) failed a proof job: Singularity: FAILED .*?busybox", output)[1]
    assert [node for node, now in images(lab, site).items() if now != before[node]] in ([failed], [])
    assert any("change of image has stopped" in what for what in site.problems())
    site.goes_on()
    assert site.user.check_output("srun -p cloud -w rc003 cat /etc/tigon-image") == before["rc001"].strip()

    lab.playbook("playbooks/rollback.yml")
    assert images(lab, site) == before
    assert "No reservations" in site.slurm("scontrol show reservations")


def test_nodes_move_to_a_new_image_as_their_jobs_end_and_a_persons_drain_stays(lab, site):
    before, job = images(lab, site), site.hold("-w net1")
    site.slurm("scontrol update node=net3 state=drain reason='bad fan'")
    set_image(lab, packages=["tree"])
    lab.playbook("site.yml", tigon_image_disk=False)
    assert site.user.check_output("srun -p cloud -w rc003 cat /etc/tigon-image") == before["rc001"].strip()

    assert "is being changed" in reimage(lab, tigon_watch_seconds=0, tigon_at_once=3)
    lab.eventually(lambda: {"net2", "rc001"} <= set(roll(lab)["moved"]))
    assert (site.state(job), image(site, "net1")) == ("RUNNING", before["net1"])
    site.release(job)
    lab.eventually(lambda: roll(lab)["state"] == "done")
    assert [node for node, now in images(lab, site).items() if now == before[node]] == ["net3"]
    assert site.node("net3") == "drained bad fan"

    site.slurm("scontrol update node=net3 state=resume")
    lab.eventually(lambda: "*" not in site.node("net3"))
    assert "is done: net3 moved" in reimage(lab)
    for options in ("-w net3", "-p cloud -w rc003"):
        assert "tree v" in site.user.check_output(f"srun {options} tree --version")


def keys_in_use(lab, site):
    shown = "cat /etc/slurm/slurm.jwks /etc/ssh/tigon/keys/root | sha256sum"
    return {lab.admin(host, shown) for host in DAEMONS} | {site.on_node(node, shown) for node in IMAGED}


def test_keys_are_rotated_under_jobs_even_by_a_run_that_is_cut_short(lab, site):
    lab.spoil()
    jobs = site.hold("-w phys1"), site.hold("-w net1"), site.hold("-p cloud -w rc001")
    (before,) = keys_in_use(lab, site)
    lab.admin("phys2", "cp -a /etc/slurm/slurm.jwks /root/former.jwks")
    lab.admin("mgmt", "cp -a /etc/tigon/secrets/admin_key /root/former_key")
    with lab.start("playbooks/rotate_keys.yml") as first:
        assert any("Give out the keys: switch" in line for line in first.stdout)
        assert any("Set up accounting" in line for line in first.stdout)
        first.kill()
    site.goes_on()
    lab.playbook("playbooks/rotate_keys.yml")
    (after,) = keys_in_use(lab, site)
    assert after != before
    assert len(json.loads(lab.admin("mgmt", "cat /etc/slurm/slurm.jwks"))["keys"]) == 1
    assert "former" not in (lab.inventory / ".tigon/_lab/lab/secrets.json").read_text()
    site.release(*jobs)

    enter = "ssh -F /dev/null -o BatchMode=yes -i {} net1 true || false"
    assert lab.host("mgmt").run(enter.format("/etc/tigon/secrets/admin_key")).succeeded
    assert "Permission denied" in lab.host("mgmt").run(enter.format("/root/former_key")).stderr
    sackd = "mount --bind {} /etc/slurm/slurm.jwks; timeout 5 sackd -D --conf-server mgmt -v"
    fetch = f"unshare -m sh -c 'mount -t tmpfs none /run; mkdir /run/slurm; {sackd}' 2>&1"
    answers = [
        lab.host("phys2").run(fetch.format(key)).stdout for key in ("/etc/slurm/slurm.jwks", "/root/former.jwks")
    ]
    assert ["running" in answer for answer in answers] == [True, False], answers


@pytest.fixture
def newer_slurm(lab, tmp_path):
    """A repository with Debian's own Slurm under a higher version."""
    shown = lab.admin("mgmt", "dpkg-query -Wf '${Version}' slurmctld")
    (lab.inventory / "files").mkdir(exist_ok=True)
    script = lab.scenario / "repackage.sh"
    subprocess.run(["bash", script, cache() / "debs", shown, tmp_path, lab.inventory / "files"], check=True)
    return {"url": f"file:{tmp_path}", "suite": "./", "key": "files/newer.asc"}


def test_slurm_is_upgraded_in_its_order_under_jobs_after_a_backup(lab, site, newer_slurm):
    lab.spoil()
    jobs = site.hold("-w phys1"), site.hold("-w net1")
    software = {"repositories": {"newer": newer_slurm}}
    backup = re.search(r"msg: (\S+\.tar\.age)", lab.playbook("playbooks/upgrade.yml", cluster_software=software))[1]
    assert (lab.inventory / backup).stat().st_size > 10_000
    began = {}
    for host, daemon in DAEMONS.items():
        assert lab.host(host).package(daemon).version.endswith("+newer")
        process = f"/proc/$(systemctl show -P MainPID {daemon})"
        assert "deleted" not in lab.admin(host, f"readlink {process}/exe")
        began[host] = int(lab.admin(host, f"stat -Lc %Z /usr/sbin/{daemon}"))
    assert began["db"] <= began["mgmt"] <= began["mgmt2"] <= min(began["phys1"], began["login1"])
    site.release(*jobs)
    assert "install" not in lab.playbook("playbooks/upgrade.yml", "--check", "-v", cluster_software=software)
