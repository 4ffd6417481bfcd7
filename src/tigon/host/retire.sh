#!/bin/sh -e
# Makes a host that has left stop being a node. With the argument `all`, it forgets the cluster too.
for unit in slurmd tigon-nova-compute tigon-neutron-agent; do systemctl disable --now $unit 2>/dev/null || true; done
rm -rf /etc/tigon/nova
rm -rf /etc/tigon/slurmd.env /var/lib/slurm/slurmd/conf-cache /run/slurm/conf /var/lib/tigon/stamps/slurmd.json
grep -lsE '"name": "(slurmd|tigon-nova-compute)"' /var/lib/tigon/ensured/*.json | xargs -r rm -f
[ "$1" = all ] || exit 0

for unit in tigon-guard tigon-cloud.timer tigon-cloud tigon-roll.timer tigon-members.timer tigon-dhcp \
    tigon-boot.socket tigon-admit.socket tigon-join.socket tigon-metrics.socket slurmctld \
    tigon-realtime.path tigon-realtime.timer tigon-realtime sackd sssd tigon-names.path tigon-homes.timer
do systemctl disable --now $unit 2>/dev/null || true; done
sed -n '/^# BEGIN Tigon/,/^# END Tigon/p' /etc/fstab | awk '!/^#/ {print $2}' | sort -r | while read -r path; do
    umount --lazy "$path" || true
done
for file in /etc/fstab /etc/ssh/shosts.equiv; do
    if [ -e $file ]; then sed -i '/^# BEGIN Tigon/,/^# END Tigon/d' $file; fi
done
rm -rf /etc/slurm/slurm.jwks /etc/tigon /etc/sssd/conf.d/tigon-* /etc/ssh/tigon/keys
