import contextlib
import json
import os
import subprocess

import pytest

from tigon.lab import network

pytestmark = pytest.mark.after("template", "own_images")

SEARCH = """
cat /opt/tool; id -u; echo "secret=$SECRET told=$TOLD"
echo "mounts $(grep -cE '9p|virtiofs|nfs' /proc/mounts) names $(grep -c mgmt /etc/hosts)"
mount -t virtiofs share0 /mnt 2>/dev/null || mount -t 9p share0 /mnt 2>/dev/null || echo "no share"
ls -A /home/researcher /etc/slurm 2>/dev/null | grep -c -e sh -e jwks
for place in {places}; do timeout 10 bash -c "</dev/tcp/$place" 2>/dev/null && echo "reached $place"; done
"""


def places(lab):
    addresses = list(map(lab.address, lab.hosts))
    return " ".join(f"{address}/22" for address in [*addresses, "192.0.2.2", "192.0.2.3"])


@contextlib.contextmanager
def listening_on_switch(lab, port):
    listener = network.inside(lab.record, "socat", f"TCP-LISTEN:{port},fork", "/dev/null")
    with subprocess.Popen(["sudo"] * bool(os.geteuid()) + listener) as process:
        try:
            yield
        finally:
            process.terminate()


@pytest.mark.after("template")
def test_a_running_vms_disk_becomes_an_image_of_the_users(lab, vms):
    lab.spoil()
    job = vms.hold(before="echo installed | sudo tee /opt/tool")
    vms.user.check_output(f"tigon vm save {job} mine")
    again = vms.user.run(f"tigon vm save {job} mine")
    assert (again.rc, "You have an image mine" in again.stderr) == (2, True)
    vms.release(job)
    images = json.loads(vms.user.check_output("tigon vm images --json"))
    assert [(image["name"], image["owner"]) for image in images][-1] == ("mine", "you")


def test_a_black_box_has_what_is_staged_in_and_finds_no_way_to_the_cluster(lab, vms):
    lab.spoil()
    vms.user.check_output(
        "mkdir -p data/deep results; seq 300000 >data/deep/n; ln -s ~/.bashrc data/link; echo p >p.txt"
    )
    vms.user.check_output("ln -s ../outside results/trap")
    staging = """cat p.txt; [ -e data/link ] || echo dangling; sha256sum <data/deep/n >out/sum; cp -r data/deep out/
        echo overwritten >out/trap; ln -s /home/researcher out/home"""
    options = "--vm-stage-in=data,p.txt --vm-stage-out=results --export=ALL,TOLD=yes"
    vms.write("box.sh", "#!/bin/bash" + SEARCH.format(places=places(lab)) + staging)
    job = vms.user.check_output(f"SECRET=key sbatch --parsable -o %j.out -w hv1 --vm-image=mine {options} box.sh")
    assert vms.end(job) == "COMPLETED|0:0", vms.output(job)
    lines = vms.output(job).splitlines()
    assert lines[0] == "tigon: booting mine cold, since it is your own image."
    assert lines[1:9] == ["installed", "0", "secret= told=yes", "mounts 0 names 0", "no share", "0", "p", "dangling"]
    assert "Left out: ./home" in lines[9]
    assert vms.user.check_output("cat results/sum") == vms.user.check_output("sha256sum <results/deep/n")
    assert vms.user.check_output("cmp data/deep/n results/deep/n; cat outside results/trap") == "untouched\noverwritten"
    assert vms.user.check_output("ls results").split() == ["deep", "sum", "trap"]
    assert vms.clean()


def test_an_image_that_stands_on_a_file_of_the_clusters_is_refused(vms):
    vms.user.check_output("srun -Q -p hv qemu-img create -q -f qcow2 -b $HOME/outside -F raw sly.qcow2 1M")
    assert "stands on another file" in vms.user.run("sbatch --vm-image=sly.qcow2 --wrap true").stderr


def test_a_site_can_let_black_boxes_out_but_never_into_the_cluster(lab, vms):
    """The lab's switch stands for the outside. It is in the same subnet as the cluster's hosts."""
    with lab.editing() as values:
        values["cluster_vm"] = {"outbound": ["10.213.0.0/16"]}
    lab.playbook("site.yml")
    vms.user.check_output("srun -Q -p hv qemu-img convert -O raw .tigon/images/second.qcow2 second.raw")
    vms.user.check_output("dd if=/dev/zero of=second.raw bs=440 count=1 conv=notrunc")  # so only UEFI can boot it
    with listening_on_switch(lab, 8080):
        lines = vms.run(SEARCH.format(places=f"{places(lab)} 10.213.0.1/8080"), image="second.raw")
    assert lines[:2] == ["installed", "again"]
    assert [line for line in lines if line.startswith("reached")] == ["reached 10.213.0.1/8080"]
    assert vms.clean()
