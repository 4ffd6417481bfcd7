#!/bin/sh
# Fails unless the server's table has each of Tigon's exports, for each of its clients.
set -eu
grep '^/' /etc/exports.d/tigon.exports | while read -r path _ clients; do
    missing=$(echo "$clients" | awk -v path="$(realpath "$path")" '
        FILENAME != "-" { if ($1 == path) { sub(/\(.*/, "", $2); has[$2] }; next }
        { for (n = 1; n <= NF; n++) if (!($n in has)) { print $n; exit } }
    ' /var/lib/nfs/etab -)
    if [ -n "$missing" ]; then
        echo "$path is not exported to $missing"
        exit 1
    fi
done
