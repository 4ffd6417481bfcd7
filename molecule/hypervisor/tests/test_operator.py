import json
import re
import subprocess

import pytest
from labs.recap import assert_unchanged

from tigon.host import kvm

pytestmark = pytest.mark.after("template")


def findings(lab, job):
    text = lab.admin("hv1", "cat /var/log/tigon-audit/findings.log 2>/dev/null || :")
    return [found for found in map(json.loads, text.splitlines()) if found["job"] == int(job)]


def test_a_host_is_a_hypervisor_only_with_kvm_or_leave_to_emulate(lab):
    with lab.editing() as values:
        del values["cluster_pools"]["hv"]["vm"]
    output = " ".join(lab.playbook("site.yml", "--check", status=2 if kvm.obstacle() else 0).split())
    assert (f"hv1, hv2 cannot run VMs: {kvm.obstacle()}" in output) == bool(kvm.obstacle())


@pytest.mark.after("template", "own_images", "debian12")
def test_an_operators_file_is_trusted_and_the_cache_keeps_to_its_size(lab, vms):
    saved = "researcher@login1:.tigon/images/second.qcow2"
    subprocess.run(["scp", "-F", lab.ssh_config, saved, lab.inventory / "files/site.qcow2"], check=True)
    with lab.editing() as values:
        values["cluster_images"] = {"debian13": {}, "site": {"file": "files/site.qcow2"}}
        values["cluster_pools"]["hv"]["vm"]["cache"] = "2GiB"
        values["cluster_pools"]["whole"] = {"hardware": values["cluster_pools"]["whole"]["hardware"]}
    lab.playbook("site.yml")
    assert "debian12" not in lab.admin("mgmt", "ls /var/lib/tigon-images")
    assert vms.run("echo $TIGON_VM_START; cat /opt/tool outside", image="site") == [
        "clone",
        "installed",
        "again",
        "untouched",
    ]
    lab.eventually(lambda: int(lab.admin("hv1", "du -sm /var/cache/tigon-vm").split()[0]) <= 2048)
    assert_unchanged(lab.playbook("site.yml"))


def test_the_audit_reports_a_changed_system_file_and_a_rootkit_with_the_job_and_user(lab, vms):
    with lab.editing() as values:
        audit = {"interval": "20s", "paths": ["/etc", "/usr/sbin"], "alert": "files/alert.sh"}
        values["cluster_vm"] = {"audit": audit}
    lab.playbook("site.yml")
    honest = vms.submit("echo x >/tmp/x; sudo true")
    assert vms.end(honest) == "COMPLETED|0:0", vms.output(honest)
    # chkrootkit takes this file's name for a trace of the t0rn kit.
    job = vms.hold(before="echo | sudo tee -a /usr/sbin/nologin; sudo touch /etc/ttyhash")
    (live,) = lab.eventually(lambda: findings(lab, job), 600)
    assert (live["check"], live["user"]) == ("aide", "researcher")
    assert live["finding"] == "System files have changed: /etc/ttyhash, /usr/sbin/nologin"
    lab.admin("hv1", f"kill -9 $(ps -o ppid= -p {vms.qemu(job)})")
    (scan,) = lab.eventually(lambda: findings(lab, job)[1:], 1800)
    assert (scan["check"], "t0rn rootkit installed:\n/etc/ttyhash" in scan["finding"]) == ("rootkit", True), scan
    lab.eventually(lambda: lab.admin("hv1", "cat /var/log/tigon-audit/alerts").count(f"{job} researcher {{") == 2)
    journal = lab.admin("hv1", "journalctl -t tigon-audit -o cat")
    assert f"job {job} of researcher: System files" in journal
    assert f"job {honest} of researcher: the scan of its disk found nothing" in journal
    assert findings(lab, honest) == []
    assert vms.clean()


def test_verify_can_compare_hpl_on_the_host_and_in_a_vm(lab):
    with lab.editing() as values:
        values["cluster_vm"] = {"verify_hpl": True}
        values["cluster_pools"]["whole"] = {"hardware": values["cluster_pools"]["whole"]["hardware"]}
    lab.playbook("site.yml")
    output = lab.playbook("playbooks/verify.yml")
    assert re.search(r"ok +HPL in a VM +hv .* Gflop/s on the host and [\d.]+ in a VM", output), output
