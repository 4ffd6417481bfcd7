# site.yml for the controller, the NFS server's exports, and the nodes that are new or have changed.
- name: Plan, asking only those hosts
  ansible.builtin.import_playbook: plan.yml
  vars:
    tigon_only_changed: true

- name: Stop if a first firewall would cut off a service
  ansible.builtin.import_playbook: listeners.yml

- name: Drain the nodes that leave or change
  ansible.builtin.import_playbook: drain.yml

- name: Set up names, time, users and storage
  ansible.builtin.import_playbook: hosts.yml

- name: Set up the software that researchers use
  ansible.builtin.import_playbook: software.yml

- name: Set up Slurm
  ansible.builtin.import_playbook: slurm.yml
