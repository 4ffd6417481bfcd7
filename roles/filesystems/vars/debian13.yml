filesystems_packages: &nfs [nfs-common]

# Lustre's and BeeGFS's clients come from their makers: see cluster_software.repositories.
filesystems_clients:
  nfs: *nfs
  cephfs: [ceph-common]
  lustre: [lustre-client-modules-dkms, lustre-client-utils]
  beegfs: [beegfs-client-dkms, beegfs-utils]
