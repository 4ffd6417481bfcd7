- name: Every host's name resolves without DNS
  tigon_ensure:
    files:
      - path: /etc/hostname
        content: "{{ hostnames_node }}"
      # First, so that the host's own name is not found at Debian's 127.0.1.1.
      - path: /etc/hosts
        state: block
        first: true
        content: "{{ hostnames_names.hosts }}"
    commands:
      - name: hostname
        run: [hostname, --file, /etc/hostname]
        after: [/etc/hostname]
