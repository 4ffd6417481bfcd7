- name: It is known which of the folders are whole file systems
  ansible.builtin.command: findmnt --list --json --output TARGET,FSROOT
  register: nfs_server_mounts
  changed_when: false
  check_mode: false

- name: The shared file systems are served to the hosts that mount them
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'nfs_server_packages') }}"
    files: "{{ lookup('ansible.builtin.template', 'files.yml.j2') | from_yaml }}"
    services:
      - name: "{{ lookup('tigon_system', 'nfs_server_service') }}"
        restart_on: [/etc/nfs.conf.d/tigon.conf]
        reload_on: [/etc/exports.d/tigon.exports]
        reload: [exportfs, -ra]
        ready: [exportfs, -ra]
        in_effect: [/usr/local/libexec/tigon/check-exports]
        mend: reload
