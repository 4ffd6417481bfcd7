#!/bin/sh
# In each VM of a cluster, with its variables as input. Nothing here changes /etc, which the audit watches.
set -e
mac=$1 address=$2 mtu=$3 fast=$4
shift 4
for needed; do
    command -v "$needed" >/dev/null || { echo "the image has no $needed"; exit 1; }
done
cd /run/tigon
cat >./env
sed 's/^/export /' env >profile
echo "SetEnv $(tr '\n' ' ' <./env)" >sshd_config

bring_up() { # the folder under /sys, its new name, its address
    ip -batch - <<END
link set ${1##*/} down
link set ${1##*/} name $2
address add $3/24 dev $2
link set $2 up $4
END
}

tries=600
until grep -qsx "$mac" /sys/class/net/*/address; do
    [ $((tries -= 1)) -gt 0 ] || { echo "the guest did not see its second network card"; exit 1; }
    sleep 0.1
done
udevadm settle || true
card=$(grep -lx "$mac" /sys/class/net/*/address)
bring_up "${card%/*}" cluster0 "$address" "mtu $mtu"

if [ -n "$fast" ]; then
    for card in /sys/class/net/*; do
        [ ! -e "$card/device/class" ] || found=$card # a virtio card has none
    done
    [ -n "$found" ] || { echo "the image has no driver for the SR-IOV function"; exit 1; }
    bring_up "$found" fast0 "$fast"
fi

[ -z "$(ss -Hltn sport = :22)" ] || for unit in ssh.socket ssh sshd; do systemctl stop $unit 2>/dev/null || true; done
mkdir -p /run/sshd
"$(command -v sshd)" -f /run/tigon/sshd_config -h /etc/ssh/ssh_host_ed25519_key -o ListenAddress="$address" \
    -o UsePAM=yes -o PasswordAuthentication=no -o KbdInteractiveAuthentication=no -o 'Subsystem sftp internal-sftp'
