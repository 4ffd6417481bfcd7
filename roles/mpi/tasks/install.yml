- name: Open MPI and compilers are installed
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'mpi_packages') }}"
