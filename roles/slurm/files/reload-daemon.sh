#!/bin/sh
# Has slurmd or sackd start afresh on its own sockets, and waits until it has. One that is doing so ignores the signal.
set -eu
main() { systemctl show --value --property=MainPID "$1"; }
before=$(main "$1")
for try in $(seq 0 599); do
    if [ $((try % 100)) = 0 ] && /usr/local/libexec/tigon/finish-handover "$1"; then
        # The successor may be older than the change, or gone.
        before=$(main "$1")
        [ "$before" != 0 ] || exec systemctl restart "$1"
    fi
    [ "$(main "$1")" = "$before" ] || exit 0
    [ $((try % 100)) != 0 ] || systemctl kill --kill-whom=main --signal=HUP "$1"
    sleep 0.1
done
echo "$1 has not started afresh." >&2
exit 1
