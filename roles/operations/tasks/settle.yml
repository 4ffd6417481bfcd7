- name: Running nodes that booted over the network are up to date
  ansible.builtin.command: tigon-cluster settle {{ '--strict' if tigon_keys is defined else '' }}
  register: operations_settled
  changed_when: operations_settled.rc == 0 and (operations_settled.stdout | from_json).changes | length > 0
  when: operations_plan.settings.pools | length > 0

- name: This is left for later
  ansible.builtin.debug:
    msg: "{{ (operations_settled.stdout | from_json).notes }}"
  when: operations_settled.stdout | default('') | length > 0 and (operations_settled.stdout | from_json).notes | length > 0
