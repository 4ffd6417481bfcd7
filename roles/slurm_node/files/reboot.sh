#!/bin/bash
# Slurm's RebootProgram. A node that booted over the network has a controller reboot it, and so is let in again.
set -uf
for word in $(tr '\0' ' ' </proc/1/cmdline) $(</proc/cmdline); do
    [[ $word != tigon.controllers=* ]] || controllers=${word#*=}
done
while [[ -v controllers ]] && ((SECONDS < 120)); do
    touch /run/tigon-wants-reboot
    for controller in ${controllers//,/ }; do
        timeout 300 bash -c "cat </dev/tcp/$controller/6826"
        [ ! -e /run/tigon-rebooting ] || exit 0
    done
    sleep 5
done
exec systemctl reboot
