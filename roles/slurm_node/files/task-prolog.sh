#!/bin/sh
# Runs as the user before each task. What it prints sets the task's environment.
case ${TMPDIR:-/tmp} in
/tmp | /var/local/tmp/*) echo "export TMPDIR=/var/local/tmp/$SLURM_JOB_ID" ;;
esac
for script in /usr/local/libexec/tigon/task-prolog.d/*; do
    if [ -x "$script" ]; then "$script" || exit; fi
done
