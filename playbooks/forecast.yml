# Run by `tigon plan --diff`, in check mode.
- name: Plan, asking only the controller and new nodes
  ansible.builtin.import_playbook: plan.yml
  vars:
    tigon_only_changed: true
    tigon_exclusive: false

- name: See what would have to make way
  ansible.builtin.import_playbook: drain.yml
