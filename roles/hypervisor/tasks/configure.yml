- name: The node can start VMs
  vars:
    hypervisor_wanted: "{{ lookup('ansible.builtin.template', 'wanted.yml.j2') | from_yaml }}"
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'hypervisor_hpl_packages') if hypervisor_hpl else [] }}"
    files: "{{ hypervisor_wanted.files }}"
    prune: [/usr/local/libexec/tigon/vm-alert, /etc/tigon/vm-outbound.json]
    commands: "{{ hypervisor_wanted.commands }}"
    services: "{{ hypervisor_wanted.services }}"
