# Debian gives the slurm user this id everywhere, so the key can be placed before its package is.
secrets_slurm_uid: "64030"
