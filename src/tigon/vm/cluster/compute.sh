#!/bin/sh
# In each compute VM, again and again until the head is there.
for folder in /home /opt; do
    mkdir -p $folder
    grep -q "^head:$folder " /proc/mounts || mount -t nfs -o vers=4.2,retry=0,lookupcache=positive head:$folder $folder
done
