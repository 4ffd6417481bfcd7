#!/bin/bash
# One monitor, one OSD that keeps its objects in a file, and one metadata server, on the given address.
set -euo pipefail
id=$(</proc/sys/kernel/random/uuid)
cat >/etc/ceph/ceph.conf <<END
[global]
fsid = $id
mon_host = $1
public_addr = $1
ms_bind_port_min = 7000
ms_bind_port_max = 7099
mon_data_avail_crit = 1
osd_pool_default_size = 1
bluestore_block_size = 1G
END
ceph() { command ceph --connect-timeout=120 "$@"; }
daemon() {
    printf '[Service]\nExecStart=ceph-%s -f -i %s\nRestart=always\n[Install]\nWantedBy=multi-user.target\n' "$1" "$2" \
        >"/etc/systemd/system/site-$1.service"
    systemctl enable --now "site-$1"
}
admin=/etc/ceph/ceph.client.admin.keyring
ceph-authtool -C $admin -g -n client.admin --cap mon 'allow *' --cap osd 'allow *' --cap mds 'allow *'
ceph-authtool -C /root/mon.keyring -g -n mon. --cap mon 'allow *' --import-keyring $admin
mkdir -p /var/lib/ceph/{mon/ceph-a,osd/ceph-0,mds/ceph-a}
monmaptool --create --addv a "[v2:$1:3300,v1:$1:6789]" --fsid "$id" /root/monmap
ceph-mon --mkfs -i a --monmap /root/monmap --keyring /root/mon.keyring
daemon mon a
ceph osd new "$id"
ceph auth get-or-create osd.0 mon 'profile osd' osd 'allow *' -o /var/lib/ceph/osd/ceph-0/keyring
ceph-osd -i 0 --mkfs --osd-uuid "$id"
daemon osd 0
ceph auth get-or-create mds.a mon 'profile mds' osd 'allow *' mds allow -o /var/lib/ceph/mds/ceph-a/keyring
daemon mds a
ceph osd pool create data 1
ceph osd pool create metadata 1
ceph fs new data metadata data
printf '[client.hpc]\nkey = %s\ncaps mon = "allow r"\ncaps mds = "allow rw"\ncaps osd = "allow rw"\n' \
    "$(</root/ceph.secret)" | ceph auth import -i -
until [[ $(ceph mds stat) == *up:active* ]]; do
    ((SECONDS < 600)) || exit 1
    sleep 1
done
touch /root/ceph.done
