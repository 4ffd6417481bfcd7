mpi_packages: [openmpi-bin, libopenmpi-dev, gcc, g++, make]
mpi_rdma_packages: [rdma-core, ibverbs-providers, ibverbs-utils, infiniband-diags, perftest]
mpi_settings: /etc/openmpi/openmpi-mca-params.conf
