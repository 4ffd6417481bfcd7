#!/bin/sh
# Has systemd and the bus take up their files. A logind or polkitd that already runs lacks the exempt group, and a
# restart of logind would end what users have left running after a login. So each gets a /proc of its own.
set -eu
systemctl daemon-reload
systemctl try-reload-or-restart dbus
for unit in systemd-logind polkit; do
    process=$(systemctl show --value --property=MainPID $unit)
    if [ "$process" != 0 ] && [ "$(readlink "/proc/$process/ns/mnt")" != "$(readlink /proc/1/ns/mnt)" ]; then
        nsenter --target "$process" --mount mount --types proc --options nosuid,nodev,noexec proc /proc
    fi
done
