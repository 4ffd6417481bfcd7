#!/bin/sh
# In the head, again and again until each VM has left its key.
cd /opt/tigon || exit
cp /etc/ssh/ssh_host_ed25519_key.pub ready/head
while read -r name; do
    read -r key 2>/dev/null <"ready/$name" || { echo "$name is not ready" >&2; exit 1; }
    echo "$name $key"
done <hosts >known_hosts
