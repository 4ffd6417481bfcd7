#!/bin/sh -e
# What is cut short is thrown away, so no file needs to be synced.
DEBIAN_FRONTEND=noninteractive SYSTEMD_OFFLINE=1 apt-get --quiet --yes --no-install-recommends \
    -oDir::Etc::SourceList=/dev/null -oDir::Etc::SourceParts=/dev/null -oAPT::Sandbox::User=root -oDPkg::Use-Pty=0 \
    -oDPkg::Options::=--force-unsafe-io install /var/tmp/*.deb
