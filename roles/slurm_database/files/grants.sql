-- The kernel vouches for the slurm user on MariaDB's socket, so there is no password to keep.
CREATE USER IF NOT EXISTS slurm@localhost IDENTIFIED VIA unix_socket;
GRANT ALL ON slurm_acct_db.* TO slurm@localhost;
