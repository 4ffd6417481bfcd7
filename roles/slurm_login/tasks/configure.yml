- name: Slurm's commands reach the controller
  tigon_ensure:
    files:
      - path: /etc/tigon/sackd.env
        content: SACKD_OPTIONS="--conf-server {{ slurm_login_controller }}"
    services:
      - name: sackd
        restart_on: [/etc/tigon/sackd.env, /etc/slurm/slurm.jwks]
        ready: [scontrol, show, partitions]
  when: slurm_login_needs_sackd
