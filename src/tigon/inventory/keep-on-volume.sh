#!/bin/sh -e
mountpoint -q /srv/state || exit 0
for path in "$@"; do
    mountpoint -q "$path" && continue
    kept=/srv/state$path
    mkdir -p "$path" "${kept%/*}"
    [ -e "$kept" ] || { rm -rf "$kept.new"; cp -a "$path" "$kept.new"; mv "$kept.new" "$kept"; }
    echo "$kept $path none bind,x-systemd.requires-mounts-for=/srv/state 0 0" >>/etc/fstab
    mount "$path"
done
systemctl daemon-reload
