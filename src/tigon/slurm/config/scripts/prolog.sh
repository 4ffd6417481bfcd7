#!/bin/sh
# Gives the job a private folder on the node's own disk. Only root can write to its parent.
set -eu
PATH=/usr/bin:/bin
install -d -m 700 -o "$SLURM_JOB_UID" -g "$SLURM_JOB_GID" "/var/local/tmp/${SLURM_JOB_ID:?}"

# A job's nodes find each other by name, and a cloud node's address is known only while it runs.
case ${SLURM_JOB_NODELIST:-} in
*[,[]*)
    if echo "$SLURM_JOB_NODELIST" | grep -qsEf /etc/tigon/cloud-nodes; then
        /usr/local/libexec/tigon/cloud-names "$SLURM_JOB_NODELIST" || logger "tigon: cloud-names failed"
    fi
    ;;
esac

# With cloud pools every job is CONFIGURING at first, and Slurm does not save that it has launched such a job. Killed in
# the next five minutes, it would launch it again. Any update has the state saved, and this one changes nothing.
if [ -s /etc/tigon/cloud-nodes ]; then
    case ${SLURM_JOB_NODELIST:-} in
    *[,[]*) first=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1) ;;
    *) first=$SLURMD_NODENAME ;;
    esac
    [ "$first" != "$SLURMD_NODENAME" ] || timeout 5 scontrol update jobid="$SLURM_JOB_ID" delayboot=0 >/dev/null 2>&1 || :
fi
