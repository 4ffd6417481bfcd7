#!/bin/sh
# Part of the task prolog, so it runs as the user. Slurm has opened the job's output files to append to them, which
# keeps a requeued job's earlier output. This empties them for a job that has not run before. In doubt, they stay.
[ -n "${TIGON_SUBMITTED:-}" ] || exit 0 # job_submit.lua sets it, and only the batch script's task gets this far
echo "unset TIGON_SUBMITTED"
if [ "${SLURM_RESTART_COUNT:-}" = 0 ]; then echo "unset SLURM_RESTART_COUNT"; fi
case ${SLURM_OPEN_MODE:-} in a | t) exit 0 ;; esac
PATH=/usr/bin:/bin

# The files are open in a process that the user cannot look into, so Slurm is asked for their names.
shown=$(env -i timeout 20 squeue --noheader --expand-patterns --jobs="$SLURM_JOB_ID" --Format='JobID:
,StdOut:
,StdErr:' 2>/dev/null | grep -A2 -Fx -- "$SLURM_JOB_ID") || exit 0

printf '%s\n' "$shown" | sed -n 2,3p | while IFS= read -r file; do
    case $file in /*) ;; *) continue ;; esac
    if [ ! -f "$file" ] || [ ! -s "$file" ]; then continue; fi
    # A job can be requeued before it has begun. Its file is then older than it is, even by another host's clock.
    if [ "${SLURM_RESTART_COUNT:-0}" = 0 ] || [ "$(stat -Lc %Y "$file")" -lt $((TIGON_SUBMITTED - 60)) ]; then
        truncate --no-create --size=0 "$file"
    fi
done
exit 0
