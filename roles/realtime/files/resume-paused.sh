#!/bin/bash
# Lets paused jobs go on: the one given with --job, or all whose real-time jobs have left the queue.
# Slurm itself runs this after each real-time job that paused any, so it does not depend on Tigon's service.
set -euo pipefail
PATH=/usr/bin:/bin
note='realtime: paused for job '

# A job that was requeued while it was paused is pending, and Slurm holds it.
states=SUSPENDED
[[ ${1:-} == --job ]] || states+=,PENDING
paused=$(squeue --all --noheader --states=$states --Format='JobArrayID:|,State:|,admin_comment:')
status=0
while IFS='|' read -r job state words; do
    job=${job%+0} # a heterogeneous job goes by its first component
    [[ $words == "$note"* && $job != *+* ]] || continue
    causes=${words#"$note"}
    if [[ ${1:-} == --job ]]; then
        [[ $job == "$2" ]] || continue
    else
        queued=$(squeue --all --noheader --states=PENDING,CONFIGURING,RUNNING,SUSPENDED --format=%A)
        ! grep -qxE "${causes// /|}" <<<"$queued" || continue
    fi
    if [[ $state != SUSPENDED ]]; then
        { scontrol release "$job" && scontrol update jobid="$job" admincomment="realtime: requeued while paused"; } || status=1
    elif scontrol resume "$job"; then
        scontrol update jobid="$job" admincomment="realtime: was paused for job $causes" || true
        scontrol notify "$job" "realtime: this job goes on. The pause does not count against its time limit." || true
    else
        status=1
    fi
done <<<"$paused"
exit $status
