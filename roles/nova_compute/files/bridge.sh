#!/bin/sh
# Gives an interface to Open vSwitch. In a lab, one that leads nowhere stands in for it.
set -eu
bridge=$1 interface=$2 datapath=system
if [ "$3" = lab ]; then
    datapath=netdev
    [ -e "/sys/class/net/$interface" ] || ip link add "$interface" type veth
fi
addresses=$(ip -oneline address show dev "$interface" scope global)
if [ -n "$addresses" ]; then
    echo "cluster_nova.networks: $interface has an address, which the host would lose. Name a spare interface." >&2
    exit 1
fi
ovs-vsctl --may-exist add-br "$bridge" -- set bridge "$bridge" datapath_type=$datapath fail_mode=secure \
    -- --may-exist add-port "$bridge" "$interface"
ip link set "$interface" up
