- name: The servers let in the cluster's hosts
  tigon_ensure:
    files:
      - {path: /usr/local/libexec/tigon/admit-hosts, src: admit-hosts.sh, mode: "0755"}
      - {path: /etc/tigon/firewall-hosts.nft, content: "{{ admit_hosts_firewall }}"}
      - path: /etc/chrony/tigon-clients.conf
        state: "{{ 'file' if item in lookup('tigon_plan', 'controllers') else 'absent' }}"
        content: |
          {% for client in admit_hosts_time_clients %}
          allow {{ client }}
          {% endfor %}
    commands:
      - name: admit-hosts
        run: [/usr/local/libexec/tigon/admit-hosts]
        after: [/etc/tigon/firewall-hosts.nft, /etc/chrony/tigon-clients.conf]
  loop: "{{ admit_hosts_servers }}"
  delegate_to: "{{ item }}"
  run_once: true
  # A controller or monitoring host that is down must not stop the run. `tigon status` names it when it is back.
  ignore_unreachable: true
  # Or Ansible ends the run for a host that it cannot reach even so, as it does for any task that runs once.
  ignore_errors: true
  register: admit_hosts_done

- name: Every server that answers has let them in
  ansible.builtin.assert:
    that: admit_hosts_done.results | rejectattr('unreachable', 'defined') | select('failed') | list == []
    fail_msg: A server could not be set to let in the cluster's hosts. The task above says why.
    quiet: true
  run_once: true
