#!/bin/sh
# Fails if sshd, with all of its files read, would ask this user for a password.
set -eu
settings=$(/usr/sbin/sshd -T -C "user=$1")
if echo "$settings" | grep -Eqx '(password|kbdinteractive)authentication yes'; then
    echo "it takes passwords. /etc/ssh/sshd_config must include sshd_config.d/*.conf, and no earlier Match may allow them"
    exit 1
fi
