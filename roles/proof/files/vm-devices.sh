#!/bin/sh
# The job's GPU or SR-IOV function is in the VM, and is the host's again afterwards.
set -eu
gpus() {
    [ -z "${SLURM_JOB_GPUS:-}" ] || nvidia-smi --query-gpu=uuid --format=csv,noheader
}
before=$(gpus)
# All but what QEMU itself provides: virtio, its bridges, and the chipset's own functions.
# shellcheck disable=SC2016
found=$(tigon vm exec "$PROOF_IMAGE" sh -c 'cd /sys/bus/pci/devices; for d in *; do
    case $d in 0000:00:*) ;; *) echo "$(cat $d/vendor):$(cat $d/device)" ;; esac; done')
[ -n "$found" ] || { echo "The VM had no device."; exit 1; }
[ "$(gpus)" = "$before" ] || { echo "The GPU did not come back."; exit 1; }
echo "Result: the VM had $(echo "$found" | xargs), and gave it back"
