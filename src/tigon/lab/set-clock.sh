#!/bin/sh
# A guest that goes on from a snapshot has the time of that snapshot, and its hardware clock has ours. Slurm has
# refused its slurmd meanwhile, and would ask it again only after minutes.
now=$(cat /sys/class/rtc/rtc0/since_epoch); behind=$((now - $(date +%s)))
[ $behind -ge 3 ] || exit 0
date --set="+$behind seconds" || exit
if systemctl -q is-active slurmd; then systemctl restart --no-block slurmd; fi
