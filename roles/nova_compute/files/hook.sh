#!/bin/sh
# libvirt starts no guest that this refuses.
case $2 in
prepare | started) exec /usr/local/libexec/tigon/nova hook "$1" "$2" ;;
esac
