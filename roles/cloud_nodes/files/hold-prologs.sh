#!/bin/sh
# Keeps await-nodes from ending, which says why: while the given command runs, or with none, while slurmctld stops.
touch /run/slurmctld/hold
sleep 0.3
[ $# = 0 ] || trap 'rm -f /run/slurmctld/hold' EXIT
"$@"
