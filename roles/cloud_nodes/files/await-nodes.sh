#!/bin/bash
# Slurm's PrologSlurmctld. Slurm looks only every 30 s whether a job's nodes have booted, but also when this ends.
# It must not fail, which would requeue the job.
PATH=/usr/bin:/bin
run=/run/tigon-cloud

# If this ends while slurmctld stops or reconfigures, the job is never launched. Left running, it is killed and run again.
# shellcheck disable=SC2329
hold() { while (($(stat -c %Y /run/slurmctld/hold) + 15 > EPOCHSECONDS)); do sleep 0.1; done 2>/dev/null; }
trap '[ ! -e /run/slurmctld/hold ] || hold; exit 0' EXIT
trap '' TERM

grep -qsEf /etc/tigon/cloud-nodes <<<"$SLURM_JOB_NODELIST" || exit 0

booting() {
    scontrol -o show nodes "$SLURM_JOB_NODELIST" |
        sed -nE 's/^NodeName=(\S+) .* State=(ALLOCATED|MIXED)\S*POWER(ED_DOWN|ING_UP).*/\1/p'
}

nodes=$(booting)
[ -n "$nodes" ] || exit 0

# Only so many jobs wait here. In a larger burst, the rest start when Slurm next looks.
for slot in {1..32} none; do
    [ "$slot" = none ] && exit 0
    exec 9>"$run/waiting.$slot" && flock --nonblock 9 && break
done

read -r longest </etc/tigon/cloud/await-seconds
while [ -n "$nodes" ] && ((SECONDS < longest)); do
    for _ in {1..25}; do
        sleep 0.1
        for node in $nodes; do [ -e "$run/joined/$node" ] || continue 2; done
        break
    done
    nodes=$(booting)
done
exit 0
