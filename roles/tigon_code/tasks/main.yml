- name: The host has Tigon's own programs
  vars:
    tigon_code_installer: [/usr/bin/python3, -IB, /usr/local/lib/tigon/tigon.pyz, tigon.host.code]
  tigon_ensure:
    files:
      - {path: /usr/local/lib/tigon/tigon.pyz, src: "{{ tigon_code_archive }}"}
    commands:
      - name: tigon-code
        run: "{{ tigon_code_installer + ['install'] + (['--bytecode'] if tigon_code_bytecode else []) }}"
        after: [/usr/local/lib/tigon/tigon.pyz]
        in_effect: "{{ tigon_code_installer + ['check'] }}"
