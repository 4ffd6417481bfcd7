- name: The module command is installed
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'lmod_packages') }}"
    files:
      # Jobs inherit it from the shell that submits them, and `ssh login sbatch job.sh` has no login shell.
      - path: /etc/bash.bashrc
        state: block
        first: true
        content: |
          if [ "$UID" -ge 1000 ] && [ -z "${LMOD_CMD:-}" ]; then . /etc/profile.d/lmod.sh; fi
