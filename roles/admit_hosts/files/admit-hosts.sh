#!/bin/sh
# Has the firewall and the time server take up the cluster's addresses, with no restart. Each also reads them as it starts.
set -eu
if systemctl --quiet is-active tigon-firewall; then
    systemctl reload tigon-firewall
fi
clients=/etc/chrony/tigon-clients.conf
if [ -e $clients ] && systemctl --quiet is-active chrony; then
    { echo deny all; cat $clients; } | chronyc >/dev/null
fi
