# The folders that belong on this server's volume. Without any, the role does nothing.
state_volume_paths: "{{ lookup('tigon_plan', 'volume_paths') }}"
