#!/bin/bash
# While this keeps its CPUs busy, the hypervisor should give them to nobody else.
set -eu
ticks() { awk '/^cpu / { for (i = 2; i <= 9; i++) all += $i; print all - $5 - $6, $9 }' /proc/stat; }
read -r busy stolen < <(ticks)
for _ in $(seq "$(nproc)"); do timeout 3 sh -c 'while :; do :; done' & done
wait
read -r busy_after stolen_after < <(ticks)
awk -v busy=$((busy_after - busy)) -v stolen=$((stolen_after - stolen)) 'BEGIN {
    share = 100 * stolen / busy
    printf "Result: %.1f%% of CPU time stolen%s\n", share, (share > 2 ? ": the host is shared or overcommitted" : "")
}'
