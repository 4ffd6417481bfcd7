- name: Apptainer is installed
  vars:
    singularity_prefix: "/opt/apptainer/{{ lookup('tigon_system', 'singularity_version') }}"
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'singularity_packages') }}"
    bundles:
      - spec: "apptainer={{ lookup('tigon_system', 'singularity_version') }}"
        prefix: "{{ singularity_prefix }}"
    # The bundle's own bin/ has other programs, which would hide the system's.
    files:
      - {path: "{{ singularity_prefix }}/commands/singularity", state: link, target: ../bin/apptainer}
      - {path: "{{ singularity_prefix }}/commands/apptainer", state: link, target: ../bin/apptainer}
