# The site's packages for this host.
site_software_packages: "{{ lookup('tigon_plan', 'packages') }}"
# The site's roles for this host.
site_software_roles: "{{ lookup('tigon_plan', 'site_roles') }}"
