- name: The login daemon, qsub and qstat are installed
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'slurm_login_packages') }}"
    files:
      - path: /etc/systemd/system/sackd.service.d/tigon.conf
        content: |
          [Unit]
          ConditionPathExists=/etc/tigon/sackd.env
          [Service]
          EnvironmentFile=/etc/tigon/sackd.env
          ExecStop=-/usr/local/libexec/tigon/finish-handover sackd
