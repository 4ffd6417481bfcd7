# What is let in. Without any, the firewall is off.
firewall_rules: "{{ lookup('tigon_plan', 'firewall') }}"
