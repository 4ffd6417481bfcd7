- name: Check the inventory
  hosts: all
  gather_facts: false
  tags: [always]
  tasks:
    - name: The inventory is sound
      tigon_plan:
        step: check
      run_once: true
