# The user whom Ansible connects as, who sees every process.
process_privacy_admin: "{{ lookup('tigon_plan', 'admin') }}"
