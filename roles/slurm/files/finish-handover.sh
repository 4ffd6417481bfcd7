#!/bin/sh
# Frees a Slurm daemon that hangs while it hands over to its successor. Fails if it does not hang.
# The daemon forks twice, and names the successor to systemd once the process between them has gone. In Slurm 24.11 that
# one can deadlock in exit(). It then holds the daemon's sockets, and systemd's signals go to a process that hears none.
# shellcheck disable=SC2329 # await calls them
set -eu
unit=$1
main() { systemctl show --value --property=MainPID "$unit"; }
is_copy() { cmp --silent "/proc/$former/cmdline" "/proc/$1/cmdline"; }
has_gone() { [ ! -e "/proc/$1" ]; }
has_handed_over() { now=$(main) && [ "$now" != "$former" ] && { [ "$now" = 0 ] || [ -e "/proc/$now/exe" ]; }; }
await() {
    for _ in $(seq 300); do
        if "$@"; then return; fi
        sleep 0.1
    done
    return 1
}

former=$(main)
[ "$former" != 0 ] || exit 1
for between in $(pgrep --parent "$former"); do
    if is_copy "$between" && pgrep --exact --parent "$between" "$unit" >/dev/null; then
        # A successor's own successor cannot be made known to systemd. It must go, and the unit then stops.
        for stray in $(pgrep --exact --parent 1 "$unit"); do
            if [ "$stray" != "$former" ] && is_copy "$stray" && kill "$stray"; then
                await has_gone "$stray" || kill -KILL "$stray"
            fi
        done
        kill -KILL "$between" 2>/dev/null || :
        await has_handed_over
        exit
    fi
done
exit 1
