#!/bin/bash
# If a partition has AllowQos or DenyQos, a slurmctld before 24.11.6 that starts without slurmdbd aborts once it reaches
# it, and forgets the jobs of its last five seconds. The wait has an end, since a lost database must not stop the queue.
conf=/etc/slurm/slurm.conf
grep -qiE '^PartitionName=.* (Allow|Deny)Qos=' "$conf" || exit 0
host=$(sed -n 's/^AccountingStorageHost=//p' "$conf")

until timeout 5 bash -c ": </dev/tcp/$host/6819" 2>/dev/null; do
    [ -n "${told:-}" ] || echo "Waiting up to three minutes for slurmdbd on $host."
    told=yes
    [ "$SECONDS" -lt 180 ] || { echo "Starting without slurmdbd."; exit 0; }
    sleep 0.5
done
