- name: The command knows the cluster's images
  tigon_ensure:
    files:
      - {path: /etc/tigon/vm.json, content: "{{ vm_jobs_settings }}"}
      - {path: /usr/local/bin/tigon, src: tigon.py, mode: "0755"}
      - {path: /usr/local/libexec/tigon/vm-service, src: vm-service.sh, mode: "0755"}
