- name: The site's packages are installed
  tigon_ensure:
    packages: "{{ site_software_packages }}"
  when: site_software_packages | length > 0

- name: The site's roles have run
  ansible.builtin.include_role:
    name: "{{ site_software_role }}"
  loop: "{{ site_software_roles }}"
  loop_control:
    loop_var: site_software_role
