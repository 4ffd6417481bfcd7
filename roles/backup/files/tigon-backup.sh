#!/bin/sh
PYTHONPATH=/usr/local/lib/tigon exec /usr/bin/python3 -BPm tigon.operations.backup "$@"
