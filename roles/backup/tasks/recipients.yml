- name: An operator has a key that can open the backups
  tigon_backup:
    step: recipients
  run_once: true
  delegate_to: "{{ lookup('tigon_plan', 'lead') }}"
  when: groups.controller | intersect(ansible_play_hosts_all) | length > 0
