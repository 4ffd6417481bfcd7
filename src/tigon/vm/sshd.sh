#!/bin/sh
# KEY FOLDER HOST_KEY: serves one login in a guest, on standard input and output.
sshd=$(command -v sshd)
mkdir -p /run/sshd
keys=$2/keys.$$; printf '%s\n' "$1" >"$keys"
settings=$2/sshd_config; [ -e "$settings" ] || settings=/dev/null
"$sshd" -i -f "$settings" -h "$3" -o AuthorizedKeysFile="$keys" -o StrictModes=no -o UsePAM=yes \
    -o PasswordAuthentication=no -o PrintMotd=no -o 'Subsystem sftp internal-sftp'
rm -f "$keys"
