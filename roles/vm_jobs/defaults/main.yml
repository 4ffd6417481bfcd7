# What the host is told about VM jobs, as JSON.
vm_jobs_settings: "{{ lookup('tigon_plan', 'vm_settings') }}"
# The part of Tigon that runs them.
vm_jobs_code: "{{ lookup('tigon_plan', 'vm_code') }}"
