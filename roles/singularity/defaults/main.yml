# The shared folders that containers see.
singularity_paths: "{{ lookup('tigon_plan', 'shared_paths') }}"
