# The ids of the operator's images, the hypervisors that may fetch them, and the port. None without hypervisors.
vm_images_depot: "{{ lookup('tigon_plan', 'vm_depot') }}"
