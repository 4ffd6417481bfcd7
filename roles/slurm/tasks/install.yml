- name: Slurm's commands are installed
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'slurm_packages') }}"
    files:
      # Slurm's own authentication is used in its place.
      - path: /etc/systemd/system/munge.service
        state: link
        target: /dev/null
      - {path: /usr/local/libexec/tigon/reload-daemon, src: reload-daemon.sh, mode: "0755"}
      - {path: /usr/local/libexec/tigon/finish-handover, src: finish-handover.sh, mode: "0755"}
      # So a host learns of a new node from the controller, with no run of its own.
      - {path: /usr/local/libexec/tigon/take-names, src: take-names.sh, mode: "0755"}
      - {path: /etc/systemd/system/tigon-names.path, src: tigon-names.path}
      - {path: /etc/systemd/system/tigon-names.service, src: tigon-names.service}
