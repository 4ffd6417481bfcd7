- name: The guest has NFS, and its services' software
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'vm_services_packages') + vm_services_wanted.packages }}"
    bundles: "{{ vm_services_wanted.bundles }}"
