- name: Slurm's commands reach the controller
  tigon_ensure:
    files:
      - path: /etc/tigon/sackd.env
        content: SACKD_OPTIONS="--conf-server {{ slurm_login_controller }}"
    services:
      - name: sackd
        restart_on: [/etc/tigon/sackd.env]
        reload_on: [/etc/slurm/slurm.jwks]
        reload: [/usr/local/libexec/tigon/reload-daemon, sackd]
        ready: [scontrol, show, partitions]
        in_effect: [setpriv, --reuid=nobody, --regid=nogroup, --clear-groups, squeue, --noheader, --me]
        fetches: {path: /run/slurm/conf/slurm.conf, sha256: "{{ slurm_login_digest }}"}
      - name: tigon-names.path
  when: slurm_login_needs_sackd

- name: The notes on jobs are shown by squeue
  tigon_ensure:
    files: [{path: /etc/profile.d/tigon-squeue.sh, src: squeue.sh}]
  when: lookup('tigon_plan', 'cloud_prefixes') | length > 0 or lookup('tigon_plan', 'realtime') is not none
