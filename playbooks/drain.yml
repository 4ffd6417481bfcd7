- name: Make way for the change
  hosts: "{{ lookup('tigon_plan', 'all_hosts') }}"
  gather_facts: false
  become: true
  tags: [slurm]
  tasks:
    # Whatever the run's tags and limit, since any host would lock out the users who are missing.
    - name: Most users and accounts stay
      tigon_accounting:
        step: preview
        policy: "{{ lookup('tigon_plan', 'policy') }}"
        allow_removals: "{{ tigon_allow_removals | default(false) }}"
      run_once: true
      delegate_to: "{{ lookup('tigon_plan', 'lead') }}"
      tags: [always]

    - name: Nodes that leave or change have drained
      tigon_slurm:
        step: prepare
        seconds: "{{ tigon_drain_seconds | default(20) }}"
        evict: "{{ tigon_evict | default('wait') }}"
        forget: "{{ tigon_forget | default([]) }}"
      run_once: true
      delegate_to: "{{ lookup('tigon_plan', 'lead') }}"
