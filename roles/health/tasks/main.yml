- name: The node knows how to check itself
  tigon_ensure:
    files: "{{ lookup('ansible.builtin.template', 'files.yml.j2') | from_yaml }}"
    prune: [/usr/local/libexec/tigon/health.d/*]
