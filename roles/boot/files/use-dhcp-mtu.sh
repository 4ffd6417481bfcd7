#!/bin/sh
# networkd ignores the MTU that DHCP gives unless told, and cloud-init names its files after the machine's links.
set -eu
for file in /etc/systemd/network/10-cloud-init-*.network; do
    [ -e "$file" ] || continue
    folder=/run/systemd/network/${file##*/}.d
    mkdir -p "$folder"
    printf '[DHCPv4]\nUseMTU=yes\n' >"$folder/tigon-mtu.conf"
done
