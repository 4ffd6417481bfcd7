# With tigon_kit set, tigon_ensure adds to that pool's kit in place of changing a host.
- name: Tigon's programs
  ansible.builtin.import_role: {name: tigon_code, rolespec_validate: false}
- name: Names
  ansible.builtin.import_role: {name: hostnames, rolespec_validate: false}
- name: The firewall
  ansible.builtin.import_role: {name: firewall, rolespec_validate: false}
- name: Time
  ansible.builtin.import_role: {name: clock, tasks_from: configure, rolespec_validate: false}
- name: Users
  ansible.builtin.import_role: {name: users, rolespec_validate: false}
- name: Recovery
  ansible.builtin.import_role: {name: recovery, rolespec_validate: false}
- name: Private processes
  ansible.builtin.import_role: {name: process_privacy, rolespec_validate: false}
- name: Private user data
  ansible.builtin.import_role: {name: user_data_privacy, rolespec_validate: false}
- name: Secrets
  ansible.builtin.import_role: {name: secrets, rolespec_validate: false}
- name: Users from LDAP
  ansible.builtin.import_role: {name: directory, rolespec_validate: false}
- name: Logins
  ansible.builtin.import_role: {name: ssh_access, rolespec_validate: false}
- name: Mounts and folders
  ansible.builtin.import_role: {name: filesystems, tasks_from: configure, rolespec_validate: false}
- name: MPI
  ansible.builtin.import_role: {name: mpi, tasks_from: configure, rolespec_validate: false}
- name: Containers
  ansible.builtin.import_role: {name: singularity, tasks_from: configure, rolespec_validate: false}
- name: What takes up new hosts, which a node on a former image needs too
  tigon_ensure:
    files:
      - {path: /usr/local/libexec/tigon/take-names, src: "{{ role_path }}/../slurm/files/take-names.sh", mode: "0755"}
- name: Other cloud nodes' names
  ansible.builtin.import_role: {name: cloud_names, rolespec_validate: false}
- name: The node exporter
  ansible.builtin.import_role: {name: node_exporter, rolespec_validate: false}
  when: lookup('tigon_plan', 'exporter_port') is not none
- name: The health check
  ansible.builtin.import_role: {name: health, rolespec_validate: false}
- name: Evictions and data
  ansible.builtin.import_role: {name: market_node, rolespec_validate: false}
- name: The way back to a controller that was killed
  ansible.builtin.import_role: {name: rejoin, rolespec_validate: false}
- name: The node daemon
  ansible.builtin.import_role: {name: slurm_node, tasks_from: configure, rolespec_validate: false}
