#!/bin/sh
# Part of the task prolog. Gives Torque's variables to a job that job_submit.lua has taken for a Torque script.
# PBS_ENVIRONMENT stays unset, or MPI libraries would try to start their ranks through Torque.
case ${TIGON_TORQUE:-} in submitted | inherited) ;; *) exit 0 ;; esac

for name in JOBID JOBNAME QUEUE NODEFILE NUM_NODES NUM_PPN NP WALLTIME ARRAYID ARRAY_INDEX O_HOST O_QUEUE O_HOME O_LOGNAME O_PATH O_SHELL; do
    echo "unset PBS_$name"
done
if [ "$TIGON_TORQUE" = inherited ]; then
    printf 'unset %s\n' PBS_O_WORKDIR TIGON_TORQUE
    exit 0
fi

give() { printf 'export PBS_%s=%s\n' "$1" "$2"; }
give O_PATH "${PATH:-}"
PATH=/usr/bin:/bin

# A line for each task. SLURM_TASKS_PER_NODE is like 2(x3),1.
nodefile=/var/local/tmp/$SLURM_JOB_ID/.pbs-nodefile
scontrol show hostnames "$SLURM_JOB_NODELIST" | awk -v counts="$SLURM_TASKS_PER_NODE" '
    BEGIN { split(counts, runs, ",") }
    !left { split(runs[++run], each, /[(x)]+/); left = each[2] ? each[2] : 1 }
    { left--; for (task = 0; task < each[1]; task++) print }
' >"$nodefile"

echo "export TIGON_TORQUE=running"
if [ -n "${SLURM_ARRAY_TASK_ID:-}" ] && [ -n "${TIGON_TORQUE_ARRAY:-}" ]; then
    give JOBID "${SLURM_ARRAY_JOB_ID}[$SLURM_ARRAY_TASK_ID]"
    give JOBNAME "$SLURM_JOB_NAME-$SLURM_ARRAY_TASK_ID"
    give ARRAYID "$SLURM_ARRAY_TASK_ID"
    give ARRAY_INDEX "$SLURM_ARRAY_TASK_ID"
else
    give JOBID "$SLURM_JOB_ID"
    give JOBNAME "$SLURM_JOB_NAME"
fi
echo "unset TIGON_TORQUE_ARRAY"
give NODEFILE "$nodefile"
give NUM_NODES "$SLURM_JOB_NUM_NODES"
give NUM_PPN "${SLURM_TASKS_PER_NODE%%[!0-9]*}"
give NP "$(wc -l <"$nodefile")"
give WALLTIME $((${SLURM_JOB_END_TIME:-0} - ${SLURM_JOB_START_TIME:-0}))
give QUEUE "$SLURM_JOB_PARTITION"
give O_QUEUE "$SLURM_JOB_PARTITION"
give O_HOST "${SLURM_SUBMIT_HOST:-}"
give O_HOME "${HOME:-}"
give O_LOGNAME "${SLURM_JOB_USER:-}"
give O_SHELL "${SHELL:-}"
