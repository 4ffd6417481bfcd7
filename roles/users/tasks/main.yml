- name: The declared users exist
  tigon_ensure:
    users: "{{ users_people }}"
    groups: "{{ users_groups }}"
