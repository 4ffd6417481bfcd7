- name: Chrony is installed
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'clock_packages') }}"
    replaces: "{{ lookup('tigon_system', 'clock_rivals') }}"
