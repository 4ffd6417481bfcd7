- name: The proof jobs have ended
  tigon_proof:
    user: "{{ proof_user }}"
    jobs: "{{ proof_jobs }}"
    seconds: "{{ proof_seconds }}"
    scripts:
      batch: "{{ lookup('ansible.builtin.file', 'batch.sh') }}"
      gpu: "{{ lookup('ansible.builtin.file', 'gpu.sh') }}"
      steal: "{{ lookup('ansible.builtin.file', 'steal.sh') }}"
      vm: "{{ lookup('ansible.builtin.file', 'vm.sh') }}"
      vm-devices: "{{ lookup('ansible.builtin.file', 'vm-devices.sh') }}"
      hpl: "{{ lookup('ansible.builtin.file', 'hpl.sh') }}"
      singularity: "{{ lookup('ansible.builtin.file', 'singularity.sh') }}"
      mpi: "{{ lookup('ansible.builtin.template', 'mpi.sh.j2') }}"
  register: proof_run

- name: Every proof job passed
  ansible.builtin.debug:
    msg: "{{ proof_run.table }}\n"
  failed_when: not proof_run.passed
  when: not ansible_check_mode
