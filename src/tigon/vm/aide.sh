#!/bin/sh
# VERB FOLDER: runs AIDE in a guest.
# Each check begins from the last, so a change is told once.
command -v aide >/dev/null || { echo "The image has no aide."; exit 127; }
nice aide --config="$2"/settings "$1"; status=$?
[ $status -gt 7 ] || mv "$2"/new "$2"/known
exit $status
