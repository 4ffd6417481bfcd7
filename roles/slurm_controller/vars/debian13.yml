slurm_controller_packages: [slurmctld, lua5.1]
slurm_controller_lua_check: [luac5.1, -p, "%s"]
