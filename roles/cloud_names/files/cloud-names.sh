#!/bin/sh
exec /usr/local/lib/tigon/run tigon.slurm.cloud_names "$@"
