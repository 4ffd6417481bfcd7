"""The only code that writes Slurm's files, or runs and parses its commands."""
