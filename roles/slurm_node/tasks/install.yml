- name: The node daemon is installed
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'slurm_node_packages') }}"
    files:
      - path: /etc/systemd/system/slurmd.service.d/tigon.conf
        content: |
          [Unit]
          ConditionPathExists=/etc/tigon/slurmd.env
          [Service]
          EnvironmentFile=/etc/tigon/slurmd.env
          ExecStop=-/usr/local/libexec/tigon/finish-handover slurmd
      - path: /usr/local/libexec/tigon/task-prolog
        src: task-prolog.sh
        mode: "0755"
      - path: /var/local/tmp
        state: directory
      - path: /etc/tmpfiles.d/tigon-jobs.conf
        content: |
          # The folders of jobs that ended with a crash of the node.
          R! /var/local/tmp/[0-9]*
