#!/bin/bash
# The image is built here from the node's own BusyBox, so that no registry is needed.
set -e
module load Singularity
cd "$TMPDIR"
mkdir -p tree/bin
cp /usr/bin/busybox tree/bin/
for program in sh echo; do ln -s busybox "tree/bin/$program"; done
singularity --silent build hello.simg tree
singularity exec hello.simg echo "Hello from inside my container!" >output.txt
# The node has bash, and the container must not.
singularity exec hello.simg sh -c '! [ -e /usr/bin/bash ]'
echo "Result: $(cat output.txt)"
