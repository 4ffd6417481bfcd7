#!/bin/sh
# Runs in the scanner's VM, which has the ended VM's disk.
for _ in $(seq 300); do [ -e /dev/disk/by-id/virtio-scanned ] || sleep 1; done
udevadm settle
for part in /dev/disk/by-id/virtio-scanned*; do
    mount -o nosuid,nodev,noexec "$part" /mnt 2>/dev/null || continue
    if [ -d /mnt/etc ]; then chkrootkit -q -r /mnt 2>&1; exit 0; fi
    umount /mnt
done
echo "It has no root file system that can be mounted."; exit 1
