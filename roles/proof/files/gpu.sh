#!/bin/bash
# The job asked for one GPU, so the kernel must refuse it the others.
set -eu
allowed=() all=(/dev/nvidia[0-9]*)
for device in "${all[@]}"; do
    error=$(LC_ALL=C dd if="$device" count=0 status=none 2>&1) || true
    if [[ -c $device && $error != *"not permitted"* ]]; then allowed+=("$device"); fi
done
if ((${#allowed[@]} != 1)); then
    echo "the job can open ${#allowed[@]} GPUs, not 1: ${allowed[*]}"
    exit 1
fi
if [[ -e /etc/tigon-lab ]]; then
    model="a stand-in"
else
    model=$(nvidia-smi --query-gpu=name --format=csv,noheader)
fi
echo "Result: got ${allowed[0]} ($model), 1 of ${#all[@]} devices"
