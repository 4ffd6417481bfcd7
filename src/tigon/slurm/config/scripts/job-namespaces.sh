#!/bin/sh
# Gives each job that began without job_container/tmpfs the mount namespace that the plugin's steps will look for.
# It ends once slurmd has the plugin, and the last such job has ended.
set -u
base=/var/local/tmp/.private/$1 # Debian's slurmd adds the node's name
has_plugin() { grep -qs job_container_tmpfs "/proc/$1/maps"; }

provide() {
    folder=$base/$1
    mkdir -m 700 "$folder" || return
    mount --bind --make-private "$folder" "$folder" && touch "$folder/.ns" &&
        unshare --mount="$folder/.ns" --propagation slave true
    {
        tail --pid="$2" --follow /dev/null
        # A job that is requeued needs the name again.
        umount --lazy "$folder"
        rm -rf --one-file-system "$folder"
    } &
}

mkdir -p "$base"
while :; do
    last=false
    if has_plugin "$(systemctl show --value --property=MainPID slurmd)"; then last=true; fi
    for step in $(pgrep --uid root --full '^slurmstepd: \[[0-9]+\.extern'); do
        job=$(tr -c '0-9' ' ' <"/proc/$step/cmdline" | awk '{print $1}')
        # Only a step that has a child has loaded all its plugins.
        if [ -n "$job" ] && [ ! -e "$base/$job" ] && pgrep --parent "$step" >/dev/null && ! has_plugin "$step"; then
            provide "$job" "$step"
        fi
    done
    if $last; then break; fi
    sleep 0.2
done
wait
