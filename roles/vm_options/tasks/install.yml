# Slurm loads only a plugin that was built for its own release.
- name: Slurm's commands know the --vm options
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'vm_options_packages') }}"
    files:
      - {path: /usr/local/lib/tigon/vm_options.c, src: vm_options.c}
    commands:
      - name: vm-options
        run:
          - sh
          - -ec
          - cd /usr/local/lib/tigon; gcc -O2 -Wall -shared -fPIC -o .new.so vm_options.c; mv .new.so vm_options.so
        after: [/usr/local/lib/tigon/vm_options.c, /usr/include/slurm/slurm_version.h]
