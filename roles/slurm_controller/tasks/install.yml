- name: The controller is installed
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'slurm_controller_packages') }}"
