#!/bin/sh
# A lab container's first process. Slurm makes cgroups of its own beneath the container's.
if [ ! -e /sys/fs/cgroup/cgroup.controllers ]; then
    for hierarchy in /sys/fs/cgroup/*/; do mount -o remount,bind,rw "$hierarchy"; done
fi
@devices@
exec /lib/systemd/systemd @options@
