- name: Look for the site's own services
  hosts: "{{ lookup('tigon_plan', 'all_hosts') }}"
  gather_facts: false
  any_errors_fatal: true
  tags: [hosts]
  tasks:
    - name: A first firewall cuts off none of them
      ansible.builtin.fail:
        msg: "{{ lookup('tigon_plan', 'firewall_refusal') }}"
      when: lookup('tigon_plan', 'firewall_refusal') | length > 0
      run_once: true
