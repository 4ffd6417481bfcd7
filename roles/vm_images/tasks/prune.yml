- name: The controllers' images are known
  ansible.builtin.find:
    paths: /var/lib/tigon-images
    excludes: "{{ vm_images_depot.images }}"
  delegate_to: "{{ item }}"
  loop: "{{ [lookup('tigon_plan', 'lead')] + lookup('tigon_plan', 'other_controllers') }}"
  register: vm_images_former

- name: Former images are gone
  ansible.builtin.file:
    path: "{{ item.1.path }}"
    state: absent
  delegate_to: "{{ item.0.item }}"
  loop: "{{ vm_images_former.results | subelements('files', skip_missing=true) }}"
  loop_control:
    label: "{{ item.1.path }}"
