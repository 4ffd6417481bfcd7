# Each folder, with the addresses that may mount it.
nfs_server_exports: "{{ lookup('tigon_plan', 'exports') }}"
