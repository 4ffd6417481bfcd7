#!/bin/sh
# A shared /home is about to hide the administrator's keys, which would lock Ansible out.
set -eu
user=$1 home=$2
mkdir -p /etc/ssh/tigon/admins
if [ ! -e "/etc/ssh/tigon/admins/$user" ] && keys=$(runuser -u "$user" -- cat "$home/.ssh/authorized_keys"); then
    printf '%s\n' "$keys" >"/etc/ssh/tigon/admins/$user"
fi
