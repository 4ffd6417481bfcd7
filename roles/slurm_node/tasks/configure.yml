- name: The node daemon runs
  tigon_ensure:
    files: "{{ lookup('ansible.builtin.template', 'files.yml.j2') | from_yaml }}"
    prune: [/usr/local/libexec/tigon/task-prolog.d/*]
    services:
      - name: sackd
        state: stopped
      - name: slurmd
        restart_on: [/etc/tigon/slurmd.env]
        reload_on: [/etc/slurm/slurm.jwks]
        reload: [/usr/local/libexec/tigon/reload-daemon, slurmd]
        fetches: {path: /var/lib/slurm/slurmd/conf-cache/slurm.conf, sha256: "{{ slurm_node_digest }}"}
      - name: tigon-names.path
