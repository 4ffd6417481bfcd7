#!/bin/sh
# Fails unless the kernel has the table that the files describe. They are loaded into an empty network namespace to tell.
set -eu
list='nft --numeric list table inet tigon'
wanted=$(unshare --net sh -ec "nft --file /etc/tigon/firewall.nft; $list")
if ! found=$($list 2>/dev/null); then
    echo "nftables has no table tigon, so this host has no firewall"
    exit 1
elif [ "$found" != "$wanted" ]; then
    echo "the nftables table tigon is not what /etc/tigon/firewall.nft describes"
    exit 1
fi
