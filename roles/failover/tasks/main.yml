- name: The first controller keeps its state on the share
  tigon_slurm:
    step: share
  when: inventory_hostname == failover_lead

- name: The other sees it there
  tigon_slurm:
    step: share
  when: inventory_hostname != failover_lead

- name: A controller that is cut off, or has missed a change, keeps out of the way
  tigon_ensure:
    files:
      - {path: /etc/systemd/system/tigon-guard.service, src: tigon-guard.service}
      - path: /etc/systemd/system/slurmctld.service.d/tigon-failover.conf
        content: |
          [Service]
          ExecCondition=+/usr/local/bin/tigon-cluster may-start
    services:
      - name: tigon-guard
        restart_on: [/etc/systemd/system/tigon-guard.service, /usr/local/lib/tigon/tigon.pyz]
