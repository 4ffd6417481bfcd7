- name: Check the inventory, ask the hosts, and plan
  ansible.builtin.import_playbook: playbooks/plan.yml

- name: Stop if a first firewall would cut off a service
  ansible.builtin.import_playbook: playbooks/listeners.yml

- name: Build the node image, if the inventory has cluster_images.node
  ansible.builtin.import_playbook: playbooks/image_build.yml

- name: Drain the nodes that leave or change
  ansible.builtin.import_playbook: playbooks/drain.yml

- name: Set up names, time, users and storage
  ansible.builtin.import_playbook: playbooks/hosts.yml

# Before Slurm, so that no job starts on a node that is half built.
- name: Set up the software that researchers use
  ansible.builtin.import_playbook: playbooks/software.yml

- name: Set up Slurm
  ansible.builtin.import_playbook: playbooks/slurm.yml

- name: Tidy up
  hosts: "{{ lookup('tigon_plan', 'all_hosts') }}"
  gather_facts: false
  become: true
  tasks:
    - name: Each host forgets the tasks that it is no longer given
      tigon_facts:
        forget_unused: true
