#!/bin/sh
# Tigon's prolog has run, so the job's folder is there.
/usr/bin/touch "/var/local/tmp/$SLURM_JOB_ID/from-the-site"
