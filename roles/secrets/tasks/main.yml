- name: The host holds the secrets that it needs, and no others
  tigon_ensure:
    files: "{{ lookup('ansible.builtin.template', 'files.yml.j2') | from_yaml }}"
    prune: >-
      {{ ['/etc/tigon/secrets/*', '/etc/slurm/slurm.jwks', '/etc/sssd/conf.d/tigon-password.conf']
         + ([] if secrets_is_controller else ['/etc/tigon/backup/*']) }}
