#!/bin/sh
# Copies an administrator's keys out of their home folder, reading them with that user's rights.
set -eu
user=$1 home=$2
case $home in /root) exit 0 ;; esac
mkdir -p /etc/ssh/tigon/admins
if keys=$(runuser -u "$user" -- cat "$home/.ssh/authorized_keys" 2>/dev/null); then
    printf '%s\n' "$keys" >"/etc/ssh/tigon/admins/$user"
fi
