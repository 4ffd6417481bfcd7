# Its settings and certificate. Without them, the role stops it.
portal_plan: "{{ lookup('tigon_plan', 'portal') }}"
