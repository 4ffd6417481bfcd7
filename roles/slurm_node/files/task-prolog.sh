#!/bin/sh
# Runs as the user before each task. What it prints sets the task's environment.
if [ -n "${SLURM_SPANK__SLURM_SPANK_OPTION_tigon_vm_image:-}" ] && [ -z "${TIGON_VM_PLUGIN:-}" ]; then
    echo "print tigon: this node cannot start the job's VM, since Slurm did not load Tigon's plugin."
    exit 1
fi
case ${TMPDIR:-/tmp} in
/tmp | /var/local/tmp/*) echo "export TMPDIR=/var/local/tmp/$SLURM_JOB_ID" ;;
esac
for script in /usr/local/libexec/tigon/task-prolog.d/*; do
    if [ -x "$script" ]; then "$script" || exit; fi
done
