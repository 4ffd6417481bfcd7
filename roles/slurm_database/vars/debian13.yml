slurm_database_packages: [slurmdbd, slurm-wlm-mysql-plugin, mariadb-server]
slurm_database_settings: /etc/mysql/mariadb.conf.d/60-tigon.cnf
