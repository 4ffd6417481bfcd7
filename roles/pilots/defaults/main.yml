# The outside pool, the program that serves it, and the login node that runs that. Without them, no pilot is submitted.
pilots_plan: "{{ lookup('tigon_plan', 'pilots') }}"
