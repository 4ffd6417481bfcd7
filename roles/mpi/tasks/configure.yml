- name: MPI uses the interconnect
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'mpi_rdma_packages') if mpi_rdma else [] }}"
    files:
      - path: "{{ lookup('tigon_system', 'mpi_settings') }}"
        content: "{{ lookup('ansible.builtin.template', 'mca-params.conf.j2') }}"
