#!/bin/sh
# Makes a host forget the directory that Tigon once gave it. An SSSD that the site has set up is left alone.
set -eu
grep -qs '^# Written by Tigon' /etc/sssd/sssd.conf || exit 0

for unit in tigon-homes.timer sssd.service; do
    if systemctl cat "$unit" >/dev/null 2>&1; then
        systemctl disable --now "$unit"
    fi
done
# A program that has the cache in its memory would go on using it, unless it is marked as out of date.
sss_cache --everything || true
rm -f /var/lib/sss/db/*.ldb /var/lib/sss/db/ccache_* /var/lib/sss/mc/*
rm -f /etc/systemd/system/tigon-homes.service /etc/systemd/system/tigon-homes.timer /usr/local/libexec/tigon/make-homes
# Last, so that a run which was cut short is finished by the next.
rm -f /etc/pam.d/tigon-locks /etc/sssd/tigon-ca.pem /etc/sssd/sssd.conf
