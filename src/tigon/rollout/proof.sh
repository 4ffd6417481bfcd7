#!/bin/bash -l
# A proof job on a node that has a new image. The proof's own script is filled in below.
# The controller may not have the home folders, so a job leaves its last words with Slurm.
printf %s @script@ >"$TMPDIR/proof.sh"
bash "$TMPDIR/proof.sh" >"$TMPDIR/proof.out" 2>&1 && grep -q '^Result: ' "$TMPDIR/proof.out" && exit
scontrol update job="$SLURM_JOB_ID" comment="$(tail -c 200 "$TMPDIR/proof.out" | tr -c '[:print:]' ' ')"
exit 1
