#!/bin/bash
# Runs on a new cloud node, until Slurm must have saved that it is up.
#
# A slurmctld that is killed before that comes back with the node as booting and its jobs as not launched. It never
# calls a node that boots, and slurmd registers only as it starts. So the node has to report back.
PATH=/usr/sbin:/usr/bin
node=${1:?the name of this node}
look=5
saved_after=330 # Slurm saves everything every 300 s

# The jobs that run here, and that Slurm would launch again. Each with its user and group.
unrecorded() {
    local here
    here=$(scontrol listjobs "$node" 2>/dev/null | tr -d ' ')
    squeue --all --noheader --nodelist="$node" --states=CONFIGURING --format='%A %U %G' |
        while read -r job ids; do
            if grep -qxF "$job" <<<"$here"; then echo "$job $ids"; fi
        done
}

# The first request for a step turns a job from CONFIGURING to RUNNING, and launches no batch script. Only the job's
# user may make it. This one is then refused for its memory, so that it takes no step's number.
ask_for_step() {
    timeout 20 setpriv --reuid="$2" --regid="$3" --clear-groups --reset-env \
        srun --jobid="$1" --immediate=1 --overlap --nodes=1 --ntasks=1 --mem=1000T --chdir=/ true </dev/null 2>&1
}

own_address() {
    local controller
    controller=$(sed -nE 's/^SlurmctldHost=.*\((.*)\)$/\1/p;T;q' /run/slurm/conf/slurm.conf)
    ip -o route get "$controller" | sed -nE 's/.* src (\S+).*/\1/p'
}

taken_back() {
    for _ in {1..50}; do
        if scontrol -o show node "$node" | grep -qv ' State=\S*POWERING_UP'; then return; fi
        sleep 0.1
    done
    return 1
}

report_back() {
    local jobs job ids
    jobs=$(set -o pipefail; unrecorded) || return
    if [ -n "$jobs" ]; then
        # This ends await-nodes, which would have the jobs launched as soon as the node registers.
        scontrol update nodename="$node" nodeaddr="$(own_address)" || return
        while read -r job ids; do
            # shellcheck disable=SC2086
            if ask_for_step "$job" $ids | grep -q PrologSlurmctld; then return; fi
        done <<<"$jobs"
    fi
    echo "Slurm has $node as booting, so it registers again."
    /usr/local/libexec/tigon/reload-daemon slurmd || return
    taken_back || return
    while read -r job ids; do
        # shellcheck disable=SC2086
        [ -z "$job" ] || echo "Job $job has begun here. Slurm is told so by a step, which it refuses: $(ask_for_step "$job" $ids)"
    done <<<"$jobs"
    scontrol update nodename="$node" extra="{\"ssh\":\"$(cut -d' ' -f2 /etc/ssh/ssh_host_ed25519_key.pub)\"}"
    [ -n "$jobs" ] || return
    scontrol update jobid="$(cut -d' ' -f1 <<<"$jobs" | paste -sd,)" delayboot=0 # has the state saved
}

well=0 lost=0
while ((well < saved_after)); do
    sleep $look
    if ! shown=$(scontrol -o show node "$node" 2>/dev/null); then
        well=0 lost=1
    elif grep -q ' State=\S*POWERING_UP' <<<"$shown"; then
        well=0
        # Not at the first sight: it may be about to register for the first time.
        if ((lost++)); then report_back; fi
    else
        well=$((well + look)) lost=1
    fi
done
