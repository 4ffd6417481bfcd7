#!/bin/bash
# Lets paused jobs go on: those after --jobs, or else all whose real-time jobs have left the queue.
# Slurm itself runs this after each real-time job that paused any, so it does not depend on Tigon's service.
set -euo pipefail
PATH=/usr/bin:/bin
note='realtime: paused for job '

# A trigger passes the id of the job that has ended, which is no job to resume.
if [[ ${1:-} == --jobs ]]; then shift; else set --; fi

# A job that was requeued while it was paused is pending, and Slurm holds it.
states=SUSPENDED queued=
(($#)) || states+=,PENDING
paused=$(squeue --all --noheader --states=$states --Format='JobArrayID:|,JobID:|,State:|,admin_comment:')
# Only now, so that it holds the cause of every pause that was seen.
(($#)) || queued=$(squeue --all --noheader --states=PENDING,CONFIGURING,RUNNING,SUSPENDED --format=%A)

declare -A alike=() waits=() numbers=()
while IFS='|' read -r job number state words; do
    job=${job%+0} # a heterogeneous job goes by its first component
    [[ $words == "$note"* && $job != *+* && ($# == 0 || " $* " == *" $job "*) ]] || continue
    causes=${words#"$note"} numbers[$job]=$number
    [[ -n ${waits[$causes]:-} ]] || waits[$causes]=$(grep -cxE "${causes// /|}" <<<"$queued" || true)
    [[ ${waits[$causes]} != 0 ]] || alike["$state|$causes"]+="$job,"
done <<<"$paused"

status=0
for kind in "${!alike[@]}"; do
    jobs=${alike[$kind]%,}
    if [[ $kind != SUSPENDED* ]]; then
        { scontrol release "$jobs" && scontrol update jobid="$jobs" admincomment="realtime: requeued while paused"; } || status=1
    elif scontrol resume "$jobs"; then
        scontrol update jobid="$jobs" admincomment="realtime: was paused for job ${kind#*|}" || true
        for job in ${jobs//,/ }; do
            echo "notify ${numbers[$job]} realtime: this job goes on. The pause does not count against its time limit."
        done | scontrol >/dev/null || true
    else
        status=1
    fi
done
exit $status
