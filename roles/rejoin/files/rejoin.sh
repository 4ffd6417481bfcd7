#!/bin/bash
# Runs on a new cloud node, until Slurm must have saved that it is up.
#
# A slurmctld that is killed before that comes back with the node as booting and its jobs as not launched. It never
# calls a node that boots, and slurmd registers only as it starts. So the node has to report back.
PATH=/usr/sbin:/usr/bin
node=${1:?the name of this node}
look=5
saved_after=330 # Slurm saves everything every 300 s

# The jobs whose batch scripts were launched here, and that Slurm would launch again.
unrecorded() {
    local here batch host job rest fields='BatchFlag: ,BatchHost: ,JobID: ,RestartCnt: ,JobArrayID: ,NodeList:'
    here=$(scontrol listjobs "$node" 2>/dev/null | tr -d ' ')
    squeue --all --noheader --nodelist="$node" --states=CONFIGURING --Format="$fields" |
        while read -r batch host job rest; do
            if [ "$batch" != 0 ] && [ "$host" = "$node" ] && grep -qxF "$job" <<<"$here"; then echo "$job $rest"; fi
        done
}

# The first request for a step turns a job from CONFIGURING to RUNNING, and launches no batch script. Only the job's
# user may make it. This one is then refused for its memory, so that it takes no step's number.
ask_for_step() {
    local uid gid
    read -r uid gid < <(squeue --all --noheader --jobs="$2" --format='%U %G')
    timeout 20 setpriv --reuid="$uid" --regid="$gid" --clear-groups --reset-env \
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

# Slurm launches a job once all its nodes are up. So the node that has its script registers last, and only after
# every PrologSlurmctld has ended.
may_register() {
    local job restarts name nodes
    # This ends await-nodes.
    scontrol update nodename="$node" nodeaddr="$(own_address)" || return
    while read -r job restarts name nodes; do
        systemctl --quiet is-active "tigon-finish-job-$job" ||
            systemd-run --quiet --collect --unit="tigon-finish-job-$job" \
                /usr/local/libexec/tigon/finish-job "$job" "$restarts" "$name" || return
    done <<<"$1"
    while read -r job restarts name nodes; do
        [ "$(scontrol -o show nodes "$nodes" | grep -c ' State=\S*POWERING_UP')" = 1 ] || return
        if ask_for_step "$job" "$name" | grep -q PrologSlurmctld; then return 1; fi
    done <<<"$1"
}

report_back() {
    local jobs job name
    jobs=$(set -o pipefail; unrecorded) || return
    [ -z "$jobs" ] || may_register "$jobs" || return
    echo "Slurm has $node as booting, so it registers again."
    /usr/local/libexec/tigon/reload-daemon slurmd && taken_back || return
    [ -z "$jobs" ] || while read -r job _ name _; do
        echo "Job $job has begun here. Slurm is told so by a step, which it refuses: $(ask_for_step "$job" "$name")"
        scontrol update jobid="$name" delayboot=0 # has the state saved
    done <<<"$jobs"
    scontrol update nodename="$node" extra="{\"ssh\":\"$(cut -d' ' -f2 /etc/ssh/ssh_host_ed25519_key.pub)\"}"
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
