- name: The NFS client is installed
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'filesystems_packages') }}"
