# What this host mounts.
filesystems_mounts: "{{ lookup('tigon_plan', 'mounts') }}"
# The folders that it is this host's job to make.
filesystems_folders: "{{ lookup('tigon_plan', 'folders') }}"
