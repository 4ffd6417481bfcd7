#!/bin/sh
exec /usr/local/lib/tigon/run tigon.slurm.backup_timer "$@"
