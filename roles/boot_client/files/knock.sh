#!/bin/bash
# Lets the controllers in by SSH, and knocks until one has called back. The kernel's options hold no secret.
set -euf
for word in $(tr '\0' ' ' </proc/1/cmdline) $(</proc/cmdline); do
    value=${word#*=}
    case $word in
    tigon.image=*) echo "$value" >/run/tigon-image ;;
    tigon.key=*) key=${value/,/ } ;;
    tigon.controllers=*) controllers=$value ;;
    tigon.seconds=*) seconds=$value ;;
    tigon.address=*)
        # By its name or its MAC. A driver may take a while to find it.
        for _ in {1..60}; do
            link=$(ip -brief link | awk -v wanted="${value%,*}" '{sub("@.*", "", $1)} $1 == wanted || $3 == wanted {print $1}')
            [ "$link" ] && break
            sleep 1
        done
        { ip address replace "${value#*,}" dev "$link" && ip link set "$link" up; } || echo "tigon: no interface ${value%,*}"
        ;;
    esac
done

# Or a job that filled its folders would leave the system no room to write. They count against the job's memory.
mountpoint -q /var/local/tmp || mount -t tmpfs -o size=75%,mode=755,nosuid,nodev jobs /var/local/tmp

[ -e /etc/ssh/ssh_host_ed25519_key ] || ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/ssh_host_ed25519_key
install -d -m 700 /root/.ssh
echo "from=\"$controllers\" $key" >/root/.ssh/authorized_keys
systemctl reset-failed ssh
systemctl restart ssh

fingerprint=$(ssh-keygen -l -f /etc/ssh/ssh_host_ed25519_key | cut -d ' ' -f 2)
until [ -e /etc/tigon/joined ]; do
    ((SECONDS < seconds)) || exit 1
    for controller in ${controllers//,/ }; do
        # Anyone may have answered, so the words cannot pass for a fingerprint, or move the cursor.
        words=$(timeout 700 bash -c "cat </dev/tcp/$controller/6826" 2>&1 | tail -n 1 | tr -cd '[:print:]')
        echo "tigon: $controller says: ${words,,}"
        [ -e /etc/tigon/joined ] && break 2
    done
    echo "tigon: this machine's fingerprint is $fingerprint"
    # A controller has called back, so another boot would not help, and would change the fingerprint.
    if [ -e /run/tigon-heard ]; then
        rm /run/tigon-heard
        SECONDS=0
        sleep 10
    fi
    sleep 5
done
