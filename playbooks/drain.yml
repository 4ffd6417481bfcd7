- name: Make way for the change
  hosts: "{{ lookup('tigon_plan', 'all_hosts') }}"
  gather_facts: false
  become: true
  tags: [slurm]
  tasks:
    - name: Nodes that leave or change have drained
      tigon_slurm:
        step: prepare
        seconds: "{{ tigon_drain_seconds | default(20) }}"
        evict: "{{ tigon_evict | default('wait') }}"
        forget: "{{ tigon_forget | default([]) }}"
      run_once: true
      delegate_to: "{{ lookup('tigon_plan', 'lead') }}"
