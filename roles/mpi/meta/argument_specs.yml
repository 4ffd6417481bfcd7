argument_specs:
  main:
    short_description: Install Open MPI, and keep it on the interconnect
    options:
      mpi_subnet:
        description: The network for MPI. If empty, Open MPI chooses.
        type: str
      mpi_rdma:
        description: Use RDMA, not TCP.
        type: bool
