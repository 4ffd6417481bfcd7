#!/bin/sh
# While slurmctld stops it still takes connections, and drops them unanswered, which fails an sbatch.
# One that is refused is tried again. So `shut` has new ones refused, until `open`.
PATH=/usr/sbin:/usr/bin
nft delete table inet tigon_stopping 2>/dev/null
[ "$1" = shut ] || exit 0
nft -f - <<END
table inet tigon_stopping {
    chain input {
        type filter hook input priority -5
        tcp dport 6817 tcp flags & (syn | ack) == syn reject with tcp reset
    }
}
END
sleep 0.5 # for those that are under way
