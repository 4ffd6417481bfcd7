#!/bin/sh
# Removes the job's private folder.
set -eu
PATH=/usr/bin:/bin
folder=/var/local/tmp/${SLURM_JOB_ID:?}
# A FUSE mount that the job left would stop rm, and so drain the node.
findmnt --raw --noheadings --output TARGET | grep "^$folder/" | sort -r | while read -r target; do
    umount --lazy --no-canonicalize "$(/usr/bin/printf '%b' "$target")"
done
rm -rf --one-file-system "$folder"
