# Where this host gets the time. With none at all, Debian's pool.
clock_servers: "{{ lookup('tigon_plan', 'time_servers') }}"
# Whether the cluster's hosts ask this one for the time.
clock_serves: "{{ lookup('tigon_plan', 'is_controller') }}"
# Never set the clock, because it is another machine's.
clock_read_only: "{{ lookup('tigon_plan', 'shares_kernel') }}"
# For the backup controller, the primary.
clock_peer: "{{ lookup('tigon_plan', 'time_peer') }}"
