#!/bin/sh -e
# At a server's first boot: mounts its volume, whose serial is filled in, and runs the command that it is given.
serial=@volume@
if [ -n "$serial" ]; then
    udevadm settle
    for device in /dev/disk/by-id/*"$serial"*; do break; done
    [ -b "$device" ]
    # 2 means that nothing at all is on it.
    blkid -p "$device" || { [ $? = 2 ] && mkfs.ext4 -q "$device"; }
    mkdir -p /srv/state
    echo "$device /srv/state ext4 defaults 0 2" >>/etc/fstab
    mount /srv/state
fi
exec "$@"
