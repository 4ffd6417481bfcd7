#!/bin/bash
# Loads into a database of its own, and moves the tables over in one step, so that half a dump is never in use.
set -euo pipefail
trap 'rm -f "$1"; mariadb -e "DROP DATABASE IF EXISTS tigon_load; DROP USER IF EXISTS slurm_load@localhost"' EXIT
mariadb -e "DROP DATABASE IF EXISTS tigon_load; CREATE DATABASE tigon_load;
    CREATE OR REPLACE USER slurm_load@localhost IDENTIFIED VIA unix_socket AS 'slurm';
    GRANT ALL ON tigon_load.* TO slurm_load@localhost"
if ! zcat -f "$1" | tail -n 5 | grep -a -- '-- Dump completed' >/dev/null; then
    echo "The dump is cut short: it does not end as mysqldump ends one." >&2
    exit 1
fi
zcat -f "$1" | LC_ALL=C sed -E '/^(CREATE DATABASE|USE) /d' |
    runuser -u slurm -- mariadb --sandbox --user=slurm_load tigon_load
moves=$(mariadb -Ne "SELECT CONCAT('tigon_load.\`', table_name, '\` TO slurm_acct_db.\`', table_name, '\`')
    FROM information_schema.tables WHERE table_schema = 'tigon_load' AND table_type = 'BASE TABLE'" | paste -sd,)
mariadb -e "CREATE DATABASE IF NOT EXISTS slurm_acct_db; RENAME TABLE $moves"
