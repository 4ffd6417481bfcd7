- name: A change of image goes on by itself
  tigon_ensure:
    services:
      - name: tigon-roll.timer
        state: "{{ 'started' if operations_plan.settings.pools else 'stopped' }}"
        restart_on: [/etc/systemd/system/tigon-roll.timer]

- name: Each pool that boots the image has one
  ansible.builtin.command: tigon-cluster adopt
  register: operations_adopted
  changed_when: operations_adopted.rc == 0 and (operations_adopted.stdout | from_json).changes | length > 0
  run_once: true
  when: operations_plan.settings.pools | length > 0 or lookup('tigon_plan', 'images_in_use') | length > 0

- name: These pools could not wait for playbooks/reimage.yml
  ansible.builtin.debug:
    msg: "{{ (operations_adopted.stdout | from_json).notes }}"
  run_once: true
  when: operations_adopted is changed and (operations_adopted.stdout | from_json).notes | length > 0
