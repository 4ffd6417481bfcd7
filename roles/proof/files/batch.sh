#!/bin/bash
set -eu
hosts=$(srun hostname | sort | paste -sd,)
touch "$TMPDIR/proof"
echo "Result: ran as $(id -un) on $hosts"
