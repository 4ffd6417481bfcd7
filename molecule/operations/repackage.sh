#!/bin/bash
# Makes a signed repository of Slurm's packages under a higher version: DEBS VERSION REPOSITORY KEY_FOLDER
set -euo pipefail
version=$2
mkdir -p "$4"
cd "$3"
for deb in "$1"/*_"$version"_*.deb; do
    dpkg-deb --raw-extract "$deb" tree
    sed -i "s/$version/$version+newer/g" tree/DEBIAN/control
    name=$(basename "${deb/$version/$version+newer}")
    dpkg-deb -Znone --root-owner-group --build tree "$name" >/dev/null
    grep . tree/DEBIAN/control
    printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' "$name" "$(stat -c %s "$name")" "$(sha256sum <"$name" | cut -c-64)"
    rm -r tree
done >Packages
printf 'Date: %s\nSHA256:\n %s %s Packages\n' "$(date -Ru)" "$(sha256sum <Packages | cut -c-64)" "$(stat -c %s Packages)" >Release
GNUPGHOME=$(mktemp -d)
export GNUPGHOME
trap 'gpgconf --kill gpg-agent; rm -r "$GNUPGHOME"' EXIT
gpg --quiet --batch --passphrase '' --quick-generate-key test ed25519 sign never
gpg --quiet --batch --clearsign --output InRelease Release
gpg --export --armor >"$4/newer.asc"
