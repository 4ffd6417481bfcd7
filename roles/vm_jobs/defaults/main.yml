# What the host is told about VM jobs, as JSON.
vm_jobs_settings: "{{ lookup('tigon_plan', 'vm_settings') }}"
