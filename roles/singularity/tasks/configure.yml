- name: The module Singularity can be loaded
  vars:
    singularity_release: "{{ lookup('tigon_system', 'singularity_version') }}"
  tigon_ensure:
    files:
      - path: "{{ lookup('tigon_system', 'singularity_modules') }}/Singularity/{{ singularity_release }}.lua"
        content: |
          whatis("Apptainer, as the commands singularity and apptainer")
          prepend_path("PATH", "/opt/apptainer/{{ singularity_release }}/commands")
      # Not in the module, since a job's node may lack a folder that the login node has.
      - path: "/opt/apptainer/{{ singularity_release }}/etc/apptainer/apptainer.conf"
        state: block
        content: |
          binary path = $PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/opt/apptainer/{{ singularity_release }}/bin
          {% for path in singularity_paths + ['/var/local/tmp'] if path != '/home' %}
          bind path = {{ path }}
          {% endfor %}
