- name: The login daemon, qsub and qstat are installed
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'slurm_login_packages') }}"
    files:
      # Ahead of Slurm's own, which lose a script's #PBS -o, know no arrays, and show times wrongly.
      - {path: /usr/local/bin/qsub, src: qsub.py, mode: "0755"}
      - {path: /usr/local/bin/qstat, src: qstat.py, mode: "0755"}
      - {path: /usr/local/bin/qdel, src: qdel.py, mode: "0755"}
      - path: /etc/systemd/system/sackd.service.d/tigon.conf
        content: |
          [Unit]
          ConditionPathExists=/etc/tigon/sackd.env
          [Service]
          EnvironmentFile=/etc/tigon/sackd.env
          ExecStop=-/usr/local/libexec/tigon/finish-handover sackd
