#!/bin/sh
exec /usr/local/lib/tigon/run tigon.vm.services "$@"
