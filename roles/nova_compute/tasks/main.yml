- name: The host runs OpenStack's servers, each in a Slurm job
  vars:
    nova_compute_wanted: "{{ lookup('ansible.builtin.template', 'wanted.yml.j2') | from_yaml }}"
  tigon_ensure:
    packages: "{{ nova_compute_wanted.packages }}"
    files: "{{ nova_compute_wanted.files }}"
    commands: "{{ nova_compute_wanted.commands }}"
    services: "{{ nova_compute_wanted.services }}"
  when: nova_compute_host is not none

- name: The host is in the cluster's availability zone
  tigon_ensure:
    commands:
      - name: nova-zone
        run: [runuser, --user=nova, --, /usr/local/libexec/tigon/nova, zone]
        after: [/etc/tigon/nova/settings.json, /etc/tigon/nova/credentials.json, /usr/local/lib/tigon/tigon.pyz]
  when: nova_compute_host is not none

# Servers that run keep their jobs, and libvirt still starts none without one.
- name: The host is not OpenStack's
  tigon_ensure:
    prune: [/etc/tigon/nova/*]
    services:
      - {name: tigon-nova-compute, state: stopped}
      - {name: tigon-neutron-agent, state: stopped}
  when: nova_compute_host is none
