- name: The proof jobs have ended
  tigon_proof:
    user: "{{ proof_user }}"
    jobs: "{{ proof_jobs }}"
    seconds: "{{ proof_seconds }}"
    scripts: "{{ lookup('ansible.builtin.template', 'scripts.yml.j2') | from_yaml }}"
  register: proof_run

- name: Every proof job passed
  ansible.builtin.debug:
    msg: "{{ proof_run.table }}\n"
  failed_when: not proof_run.passed
  when: not ansible_check_mode
