- name: The code for VM jobs is installed
  vars:
    vm_jobs_service:
      path: /usr/local/libexec/tigon/vm-service
      mode: "0755"
      content: |
        #!/bin/sh
        PYTHONPATH=/usr/local/lib/tigon exec /usr/bin/python3 -BPsm tigon.vm.services "$@"
  tigon_ensure:
    files: "{{ vm_jobs_code + [vm_jobs_service] }}"
    commands:
      - name: tigon-vm-code
        run: [python3, -m, compileall, -fq, /usr/local/lib/tigon/tigon]
        after: "{{ vm_jobs_code | map(attribute='path') }}"
  diff: false
