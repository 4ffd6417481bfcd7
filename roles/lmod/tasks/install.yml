- name: The module command is installed
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'lmod_packages') }}"
