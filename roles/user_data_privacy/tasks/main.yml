- name: Only root can read the user data, or cloud-init's copies of it
  tigon_ensure:
    files:
      - {path: /etc/systemd/system/tigon-user-data.service, src: tigon-user-data.service}
      - path: /etc/tigon/user-data.nft
        content: "{{ lookup('ansible.builtin.template', 'user-data.nft.j2') }}"
    services:
      - name: tigon-user-data
        reload_on: [/etc/tigon/user-data.nft]
        in_effect: [sh, -c, "nft list chain inet tigon_user_data output | grep -q jump || ! echo jobs reach the user data"]
        mend: reload
  when: user_data_privacy_service is not none
