- name: Users log in to login nodes, and to compute nodes where they have a job
  vars:
    ssh_access_keep_keys:
      name: keep-keys
      run: [sh, /etc/ssh/tigon/keep-keys, "{{ ssh_access_admin }}", "{{ ssh_access_hidden_home }}"]
      after: [/etc/ssh/tigon/keep-keys]
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'ssh_access_job_packages') if ssh_access_is_compute else [] }}"
    groups:
      - name: tigon-admins
        members: ["{{ ssh_access_admin }}"]
        append: true
    files: "{{ lookup('ansible.builtin.template', 'files.yml.j2') | from_yaml }}"
    prune: [/etc/ssh/tigon/keys/*]
    commands: "{{ [ssh_access_keep_keys] if ssh_access_hidden_home else [] }}"
    services:
      - name: "{{ lookup('tigon_system', 'ssh_access_service') }}"
        reload_on: [/etc/ssh/sshd_config.d/10-tigon.conf]
        in_effect: "{{ [] if ssh_access_is_login else ['sh', '/etc/ssh/tigon/check-passwords', 'nobody'] }}"
        mend: reload
