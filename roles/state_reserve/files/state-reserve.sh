#!/bin/bash
# Keeps the scheduler's state in a file system of its own, in a file whose blocks are all allocated. So users who fill
# the disk around it, with bytes or with files, take nothing from it. A move that is cut short can be run again.
#   state-reserve move STATE... -- WRITABLE...    moves each STATE that shares a file system with a WRITABLE
#   state-reserve grow [MIB]                      keeps half of it free, also once MIB more are written
set -euo pipefail
reserve=/var/lib/tigon-reserve volume=/srv/state gib=$((2 ** 30)) stopped=()
image=$reserve.img
if mountpoint -q $volume; then image=$volume/reserve.img; fi # it must outlive the server

fail() { echo "$*" >&2 && exit 1; }
space() { df --block-size=1 --output="$1" "$2" | awk 'NR == 2 {print $1}'; }
device() { if [ -e "$1" ]; then stat --dereference --format=%d "$1"; else device "$(dirname "$1")"; fi; }
set_fstab() { sed --in-place "\\|^[^ #]* $2 |d" /etc/fstab && echo "$* 0 0" >>/etc/fstab && systemctl daemon-reload; }
start_again() { if ((${#stopped[@]})); then systemctl start "${stopped[@]}"; fi; stopped=(); }

open_reserve() {
    if [ ! -e "$image" ]; then
        local size=$(($(space size "${image%/*}") / 10))
        size=$((size < gib ? gib : size > 16 * gib ? 16 * gib : size))
        install -m 600 /dev/null "$image.new"
        truncate --size=$((size / 2 ** 20))M "$image.new"
        mkfs.ext4 -q -m 0 -b 4096 -E lazy_itable_init=0,lazy_journal_init=0 "$image.new"
        allocate "$image.new" "$(stat --format=%s "$image.new")" || { rm "$image.new" && exit 1; }
        mv "$image.new" "$image"
    fi
    if ! mountpoint -q $reserve; then
        mkdir -p $reserve
        # fstrim would give its free blocks back to the disk.
        set_fstab "$image" $reserve ext4 "loop,nosuid,nodev,X-fstrim.notrim,x-systemd.requires-mounts-for=${image%/*}"
        mount $reserve
    fi
}

allocate() {
    local needed=$(($2 - $(stat --format='%b * %B' "$1")))
    if ((needed > 0 && needed > $(space avail "$1"))) || ! fallocate --length "$2" "$1"; then
        echo "Slurm's state needs $((needed / 2 ** 20)) MiB more on $(df --output=target "$1" | tail -n1). Free that much." >&2
        return 1
    fi
}

# Its argument is how many bytes are about to be added.
grow() {
    local size wanted=$((2 * ($(space used $reserve) + $1))) loop said
    size=$(stat --format=%s "$image")
    if ((wanted > size || $(space iused $reserve) > $(space iavail $reserve))); then
        size=$((wanted > size * 3 / 2 ? (wanted / gib + 1) * gib : (size * 3 / 2 / gib + 1) * gib))
        allocate "$image" "$size"
    fi
    loop=$(findmnt --noheadings --first-only --output SOURCE --mountpoint $reserve)
    losetup --set-capacity "$loop"
    said=$(resize2fs "$loop" 2>&1) || fail "$reserve could not be grown: $said"
    allocate "$image" "$size"
}

stop_users_of() {
    local unit units=(tigon-cloud.timer tigon-cloud tigon-roll.timer tigon-roll tigon-realtime.{path,timer,service} slurmctld)
    if [ "$1" = /var/lib/mysql ]; then units=(slurmdbd mariadb); fi
    for unit in "${units[@]}"; do
        case $(systemctl is-active "$unit") in active | activating | reloading) stopped+=("$unit") ;; esac
    done
    if ((${#stopped[@]})); then systemctl stop "${stopped[@]}"; fi
}

move() {
    local path=$1 source=$1 kept=$reserve/${1##*/}
    if mountpoint -q "$path"; then
        [ "$path" -ef "$volume$path" ] || fail "$path is mounted from a disk that users can fill. Give it another."
        source=$volume$path
    fi
    open_reserve
    if [ ! -e "$kept" ] && [ ! -e "$source.moved" ]; then
        mkdir -p "$source"
        rm -rf "$kept.new"
        grow "$(du --summarize --block-size=1 "$source" | cut -f1)"
    fi
    stop_users_of "$path"
    if [ ! -e "$kept" ] && [ ! -e "$source.moved" ]; then
        # Running jobs have their sockets there, so it is renamed, and not copied.
        if [ "$source" = /var/lib/slurm ] && [ -d "$source/slurmd" ] && [ ! -L "$source/slurmd" ]; then
            mv --no-target-directory "$source/slurmd" /var/lib/slurmd && ln -s /var/lib/slurmd "$source/slurmd"
        fi
        cp --archive "$source" "$kept.new"
        sync --file-system "$kept.new"
        mv "$source" "$source.moved"
    fi
    [ -e "$kept" ] || mv "$kept.new" "$kept"
    sync --file-system "$kept"
    if mountpoint -q "$path"; then umount --lazy "$path"; fi
    mkdir -p "$path"
    set_fstab "$kept" "$path" none "bind,x-systemd.requires-mounts-for=$reserve"
    mount "$path"
    start_again
    rm -rf --one-file-system "$source.moved"
}

is_in_use_by_controllers() { [ "$1" = /var/lib/tigon-state ] && [ -e "$1/records" ] && systemctl -q is-active nfs-server; }

exec 9>/run/tigon-reserve.lock && flock 9
trap start_again EXIT
case ${1:-} in
grow) if mountpoint -q $reserve; then grow $((${2:-0} * 2 ** 20)); fi ;;
move)
    shift
    state=()
    while [ "$1" != -- ]; do state+=("$1") && shift; done
    shift
    shared=$(for path; do device "$path"; done)
    for path in "${state[@]}"; do
        # The controllers' handles on a share that they have mounted would go stale.
        if grep -qx "$(device "$path")" <<<"$shared" && ! is_in_use_by_controllers "$path"; then move "$path"; fi
    done
    ;;
*) fail "Usage: state-reserve move STATE... -- WRITABLE..., or state-reserve grow" ;;
esac
