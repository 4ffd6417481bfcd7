#!/bin/bash
# Slurm's PrologSlurmctld. Slurm looks only every 30 s whether a job's nodes have booted, but also when this ends.
# To fail requeues the job, which it does only if that may not have the bought nodes that it was given.
PATH=/usr/bin:/bin
run=/run/tigon-cloud
unpaid=0

# If this ends while slurmctld stops or reconfigures, the job is never launched. Left running, it is killed and run again.
# shellcheck disable=SC2329
hold() { while (($(stat -c %Y /run/slurmctld/hold) + 15 > EPOCHSECONDS)); do sleep 0.1; done 2>/dev/null; }
trap '[ ! -e /run/slurmctld/hold ] || hold; exit $unpaid' EXIT
trap '' TERM

grep -qsEf /etc/tigon/cloud-nodes <<<"$SLURM_JOB_NODELIST" || exit 0

# The reconciler lets the job through, or else takes it off these nodes.
if grep -qsEf /etc/tigon/cloud/bought-nodes <<<"$SLURM_JOB_NODELIST"; then
    restarts=${SLURM_JOB_RESTART_COUNT:-0}
    : >$run/wake
    for ((look = 1; ; look++)); do
        [ ! -e "$run/granted/$SLURM_JOB_ID.$restarts" ] || break
        if ((look % 10 == 0)) && shown=$(squeue -ah -t all -j "$SLURM_JOB_ID" -O JobID:/,RestartCnt:/,State:); then
            grep -qx "$SLURM_JOB_ID/$restarts/CONFIGURING" <<<"$shown" || exit
        fi
        ((SECONDS < 600)) || { unpaid=1; exit; }
        sleep 0.2
    done
fi

# A node that gives its address while Slurm has it as booting runs this job already: see the role rejoin.
# This must end before that node registers again, or Slurm would launch the job a second time.
booting() {
    shown=$(scontrol -o show nodes "$SLURM_JOB_NODELIST")
    grep -qE ' NodeAddr=[0-9.]+ .* State=\S*POWERING_UP' <<<"$shown" ||
        sed -nE 's/^NodeName=(\S+) .* State=(ALLOCATED|MIXED)\S*POWER(ED_DOWN|ING_UP).*/\1/p' <<<"$shown"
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
