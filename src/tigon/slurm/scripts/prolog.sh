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
