-- The kernel vouches for the slurm user on MariaDB's socket, so there is no password to keep.
CREATE USER IF NOT EXISTS slurm@localhost IDENTIFIED VIA unix_socket;
GRANT ALL ON slurm_acct_db.* TO slurm@localhost;
-- slurmdbd would make this itself, but with MariaDB 11.8.9's client library it dies on the connection that follows.
CREATE DATABASE IF NOT EXISTS slurm_acct_db;
