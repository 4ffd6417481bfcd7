#!/bin/sh
# In the head, with the names of all VMs. A saved image has a home already, and the last cluster's /opt/tigon.
rm -rf /opt/tigon
mkdir -p /opt/tigon/ready
printf '%s\n' "$@" >/opt/tigon/hosts
home=/home/$TIGON_USER
if [ ! -e "$home/.ssh/tigon" ]; then
    mkdir -p "$home/.ssh"
    cd "$home" || exit
    cp -Rn /etc/skel/. . || true
    chmod 700 . .ssh
    ssh-keygen -q -t ed25519 -N '' -C 'within the virtual cluster' -f .ssh/tigon
    cat .ssh/tigon.pub >>.ssh/authorized_keys
    printf '%s\n' 'Host head node*' '  IdentityFile ~/.ssh/tigon' '  UserKnownHostsFile /opt/tigon/known_hosts' >>.ssh/config
    echo '[ ! -r /run/tigon/profile ] || . /run/tigon/profile' >>.profile
fi
# Someone else may have saved the image.
[ "$(stat -c %U "$home")" = "$TIGON_USER" ] || chown -R "$TIGON_USER:" "$home"
