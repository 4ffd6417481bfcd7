#!/bin/sh
# Gives the job a private folder on the node's own disk. Only root can write to its parent.
set -eu
PATH=/usr/bin:/bin
install -d -m 700 -o "$SLURM_JOB_UID" -g "$SLURM_JOB_GID" "/var/local/tmp/${SLURM_JOB_ID:?}"
