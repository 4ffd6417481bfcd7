#!/bin/sh -e
# FOLDER: starts a second slurmctld on the files there, in namespaces that the caller has made.
for folder in /mnt /var/lib/slurm/slurmctld /run/slurmctld; do
    mount -t tmpfs -o uid="$(id -u slurm)",mode=755,X-mount.mkdir tmpfs $folder
done
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # without a second address, the resolver finds nothing to listen on
cp -a /etc/slurm/. "$1"/. /mnt
mount --bind /mnt /etc/slurm
setpriv --reuid=slurm --regid=slurm --init-groups slurmctld -D >/mnt/log 2>&1 &
until grep -qs 'Running as primary controller' /mnt/log; do
    kill -0 $! 2>/dev/null || { cat /mnt/log; exit 1; }
    sleep 0.05
done
