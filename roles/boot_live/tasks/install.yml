- name: The kernel can fetch its root file system, and run it from memory
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'boot_live_packages') }}"
