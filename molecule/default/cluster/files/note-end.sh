#!/bin/sh
echo "$SLURM_JOB_ID" >>/var/log/site-jobs
