#!/bin/sh
# Puts the names that the controller has sent into Tigon's lines of /etc/hosts and of SSH's files,
# and lets those hosts through the firewall.
set -eu
sent=/run/slurm/conf/tigon-names.conf
[ -s $sent ] || exit 0
exec 9</etc/hostname && flock 9  # cloud-names edits the same files
take() {
    [ -e "$2" ] || return 0
    awk -v mark="#$1 " '
        FILENAME == ARGV[1] { if (index($0, mark) == 1) lines = lines substr($0, length(mark) + 1) "\n"; next }
        /^# END Tigon/ { ours = 0 }
        !ours { print }
        /^# BEGIN Tigon/ { printf "%s", lines; ours = 1 }
    ' $sent "$2" >"$2.tigon"
    mv "$2.tigon" "$2"
}
take hosts /etc/hosts
take keys /etc/ssh/ssh_known_hosts
take trusted /etc/ssh/shosts.equiv

admitted=/etc/tigon/firewall-hosts.nft
if [ -e $admitted ] && grep -q '^#firewall ' $sent; then
    sed -n 's/^#firewall //p' $sent >$admitted.tigon
    if cmp -s $admitted.tigon $admitted; then
        rm $admitted.tigon
    else
        mv $admitted.tigon $admitted
        systemctl try-reload-or-restart tigon-firewall
    fi
fi
