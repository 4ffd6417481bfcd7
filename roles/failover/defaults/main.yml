# The controller whose state moves there.
failover_lead: "{{ lookup('tigon_plan', 'lead') }}"
