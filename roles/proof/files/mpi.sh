#!/bin/bash
set -eu
mpicc -O2 -x c -o "$TMPDIR/built" - <<'SOURCE'
pingpong.c
SOURCE
sbcast "$TMPDIR/built" "$TMPDIR/pingpong"
srun "$TMPDIR/pingpong"
