#!/bin/sh
set -eu
[ -n "${TIGON_VM_IMAGE:-}" ] || { echo "The script did not run in a VM."; exit 1; }
[ "$(nproc)" -ge "$SLURM_CPUS_ON_NODE" ] || { echo "The VM has $(nproc) of $SLURM_CPUS_ON_NODE CPUs."; exit 1; }
echo written >"proof/$SLURM_JOB_ID.vm"
rm "proof/$SLURM_JOB_ID.vm"
case $(systemd-detect-virt) in kvm) how=KVM ;; *) how=emulation ;; esac
echo "Result: $TIGON_VM_IMAGE under $how, $TIGON_VM_START start, as $(id -un) on $(hostname)"
