# The ordinary user who submits them.
proof_user: "{{ lookup('tigon_plan', 'proof_user') }}"
# The jobs.
proof_jobs: "{{ lookup('tigon_plan', 'proof_jobs') }}"
# How long to wait for them, time in the queue included.
proof_seconds: 900
