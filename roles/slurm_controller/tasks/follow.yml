- name: The other controller has the same configuration
  tigon_slurm:
    step: follow
  run_once: true
  delegate_to: "{{ item }}"
  loop: "{{ lookup('tigon_plan', 'other_controllers') }}"
