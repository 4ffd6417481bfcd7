# The policy and its limits, or none where the cluster has no real-time jobs.
realtime_rule: "{{ lookup('tigon_plan', 'realtime') }}"
