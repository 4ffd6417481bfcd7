- name: The shared file systems are mounted
  vars:
    filesystems_wanted: "{{ lookup('ansible.builtin.template', 'mounting.yml.j2') | from_yaml }}"
  tigon_ensure:
    packages: "{{ filesystems_wanted.packages }}"
    files: "{{ filesystems_wanted.files }}"
    prune: [/etc/beegfs/tigon-*.conf]
    mounts: "{{ filesystems_mounts }}"

- name: Users and accounts have their folders
  tigon_ensure:
    files: "{{ filesystems_folders }}"
  when: filesystems_folders | length > 0
