#!/bin/sh
# Removes the job's private folder.
set -eu
PATH=/usr/bin:/bin
folder=/var/local/tmp/${SLURM_JOB_ID:?}
# While this runs, Slurm does not power the node down.
if [ -x /usr/local/libexec/tigon/market-node ]; then
    /usr/local/libexec/tigon/market-node after-job 2>&1 | logger --tag tigon-market
fi
# A job's own mounts go with its namespace. One that its user made from outside would stop rm, and so drain the node.
# The user can swap any part of such a path for a link, so it is the user who unmounts it.
findmnt --raw --noheadings --output TARGET | grep -E "^$folder(/|$)" | sort -r | while read -r target; do
    setpriv --reuid="$SLURM_JOB_UID" --regid="$SLURM_JOB_GID" --clear-groups \
        fusermount3 -uz -- "$(/usr/bin/printf '%b' "$target")" || :
done
rm -rf --one-file-system "$folder"

# A device that cannot be taken back from the job's VM drains the node.
for loan in /run/tigon-vm/loans/"$SLURM_JOB_ID"-*.json; do
    if [ -e "$loan" ]; then PATH=/usr/sbin:$PATH exec /usr/local/libexec/tigon/vm-service after-job "$SLURM_JOB_ID"; fi
done
