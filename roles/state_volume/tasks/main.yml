- name: The server's state is on its volume
  tigon_ensure:
    files:
      - path: /etc/tigon/volume-paths
        content: "{{ state_volume_paths | join(' ') }}"
    commands:
      # The server's user data has put the program there.
      - name: keep-on-volume
        run: "{{ ['/usr/local/libexec/tigon/keep-on-volume'] + state_volume_paths }}"
        after: [/etc/tigon/volume-paths]
  when: state_volume_paths | length > 0
