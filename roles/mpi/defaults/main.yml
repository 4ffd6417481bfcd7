# The network for MPI. If empty, Open MPI chooses.
mpi_subnet: "{{ lookup('tigon_plan', 'mpi_subnet') }}"
# Use RDMA, not TCP.
mpi_rdma: "{{ lookup('tigon_plan', 'rdma') }}"
