"""Slurm's files, and how a running cluster gets from one set to the next. This runs on the control host."""
