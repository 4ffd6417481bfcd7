# The folders of `state`, and those that are `writable` by users.
state_reserve_folders: "{{ lookup('tigon_plan', 'state_reserve') }}"
# The database's redo log, which MariaDB writes whole when it starts.
state_reserve_log_mib: "{{ lookup('tigon_plan', 'database_cache_mib') // 4 }}"
