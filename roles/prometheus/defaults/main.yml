# Its configuration, its address, and how long an alert waits.
prometheus_settings: "{{ lookup('tigon_plan', 'prometheus') }}"
# The site's own rule files.
prometheus_site_rules: "{{ lookup('tigon_plan', 'alert_rules') }}"
