#!/bin/sh
# In the head.
command -v exportfs >/dev/null || { echo "the image has no NFS server"; exit 1; }
systemctl start nfs-server
echo Y 2>/dev/null >/proc/fs/nfsd/v4_end_grace || true # a saved image would wait for the last cluster's clients
exportfs -i -o rw,async,no_root_squash,no_subtree_check 198.51.100.0/24:/home 198.51.100.0/24:/opt
