- name: Check the inventory, ask the hosts, and plan
  ansible.builtin.import_playbook: playbooks/plan.yml

- name: Build the node image, if the inventory has cluster_images
  ansible.builtin.import_playbook: playbooks/image_build.yml

- name: Set up names, time, users and storage
  ansible.builtin.import_playbook: playbooks/hosts.yml

- name: Set up Slurm
  ansible.builtin.import_playbook: playbooks/slurm.yml

- name: Set up the software that researchers use
  ansible.builtin.import_playbook: playbooks/software.yml
