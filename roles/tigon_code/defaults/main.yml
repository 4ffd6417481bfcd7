# The archive, on the control host.
tigon_code_archive: "{{ lookup('tigon_plan', 'code_archive') }}"
# Whether to compile it. A node that a job is waiting for does without.
tigon_code_bytecode: "{{ tigon_kit is not defined }}"
