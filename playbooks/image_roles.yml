# Run by the image builder, with the tree as its one host.
- name: Run roles in an image
  hosts: image
  gather_facts: false
  tasks:
    - name: Tigon's roles are installed
      ansible.builtin.include_role:
        name: "{{ tigon_role }}"
        tasks_from: install
      loop: "{{ tigon_image.roles }}"
      loop_control:
        loop_var: tigon_role

    - name: The site's packages and roles are installed
      ansible.builtin.include_role:
        name: site_software
      vars:
        site_software_packages: "{{ tigon_image.packages | default([]) }}"
        site_software_roles: "{{ tigon_image.site_roles | default([]) }}"
