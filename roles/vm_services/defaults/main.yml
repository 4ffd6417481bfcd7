# The packages and bundles of the image's services.
vm_services_wanted: "{{ tigon_image.services }}"
