#!/bin/sh
# The same HPL on the job's cores, first on the host and then in a VM.
set -eu
cd "$TMPDIR"
sed -E "6s/^[0-9]+/$PROOF_SIZE/; 11s/^[0-9]+/1/; 12s/^[0-9]+/$SLURM_CPUS_ON_NODE/" \
    /usr/share/doc/hpcc/examples/_hpccinf.txt >hpccinf.txt
run="rm -f hpccoutf.txt; env -i PATH=/usr/bin HOME=$TMPDIR mpirun --oversubscribe --bind-to none -n $SLURM_CPUS_ON_NODE hpcc >&2 &&
    grep -qx Success=1 hpccoutf.txt && sed -n s/^HPL_Tflops=//p hpccoutf.txt"
host=$(sh -c "$run")
guest=$(tigon vm exec --cold "$PROOF_IMAGE" sh -c "$run")
awk -v host="$host" -v guest="$guest" \
    'BEGIN { printf "Result: %.2f Gflop/s on the host and %.2f in a VM, which is %.1f%%\n", host * 1000, guest * 1000, 100 * guest / host }'
