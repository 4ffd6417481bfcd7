"""Takes the cluster's keys from hosts that have left. Ansible no longer knows them, so the controller reaches them."""

import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from .work import Entry, attempt

_STOP_SLURMD = """
for unit in slurmd tigon-nova-compute tigon-neutron-agent; do systemctl disable --now $unit 2>/dev/null || true; done
rm -rf /etc/tigon/nova
rm -rf /etc/tigon/slurmd.env /var/lib/slurm/slurmd/conf-cache /run/slurm/conf /var/lib/tigon/stamps/slurmd.json
grep -lsE '"name": "(slurmd|tigon-nova-compute)"' /var/lib/tigon/ensured/*.json | xargs -r rm -f
"""
_FORGET_CLUSTER = """
for unit in tigon-guard tigon-cloud.timer tigon-cloud tigon-roll.timer tigon-members.timer tigon-dhcp \\
    tigon-boot.socket tigon-admit.socket tigon-join.socket tigon-metrics.socket slurmctld \\
    tigon-realtime.path tigon-realtime.timer tigon-realtime sackd sssd tigon-names.path tigon-homes.timer
do systemctl disable --now $unit 2>/dev/null || true; done
for path in $(sed -n '/^# BEGIN Tigon/,/^# END Tigon/p' /etc/fstab | awk '!/^#/ {print $2}' | sort -r); do
    umount --lazy "$path" || true
done
for file in /etc/fstab /etc/ssh/shosts.equiv; do
    if [ -e $file ]; then sed -i '/^# BEGIN Tigon/,/^# END Tigon/d' $file; fi
done
rm -rf /etc/slurm/slurm.jwks /etc/tigon /etc/sssd/conf.d/tigon-* /etc/ssh/tigon/keys
"""


def retire(hosts: Sequence[Entry]) -> dict[str, str]:
    """Why each host that could not be reached was not. One that `stays` in the inventory only stops being a node."""

    def one(host: Entry) -> tuple[bool, str]:
        with tempfile.NamedTemporaryFile("w") as known:
            known.write(f"{host['address']} {host['key']}\n")
            known.flush()
            options = [
                "BatchMode=yes",
                "ConnectTimeout=5",
                "StrictHostKeyChecking=yes",
                f"UserKnownHostsFile={known.name}",
            ]
            ssh = ["ssh", "-F/dev/null", "-i/etc/tigon/secrets/admin_key", *(f"-o{option}" for option in options)]
            script = "set -e" + _STOP_SLURMD + ("" if host["stays"] else _FORGET_CLUSTER)
            return attempt([*ssh, f"root@{host['address']}", script], timeout=120)

    with ThreadPoolExecutor(32) as pool:
        outcomes = zip(hosts, pool.map(one, hosts), strict=True)
        return {host["name"]: " ".join(output.split())[-200:] for host, (done, output) in outcomes if not done}
