#!/bin/sh
# Frees a Slurm daemon that hangs while it hands over to its successor. Fails if it does not hang.
# The daemon forks twice, and names the successor to systemd once the process between them has gone. In Slurm 24.11 that
# one can deadlock in exit(). It then holds the daemon's sockets, and systemd's signals go to a process that hears none.
set -eu
main() { systemctl show --value --property=MainPID "$1"; }
former=$(main "$1")
[ "$former" != 0 ] || exit 1
for between in $(pgrep --parent "$former"); do
    if cmp --silent "/proc/$former/cmdline" "/proc/$between/cmdline" && pgrep --exact --parent "$between" "$1" >/dev/null; then
        kill -KILL "$between" 2>/dev/null || :
        for _ in $(seq 100); do
            [ "$(main "$1")" = "$former" ] || break
            sleep 0.1
        done
        exit 0
    fi
done
exit 1
