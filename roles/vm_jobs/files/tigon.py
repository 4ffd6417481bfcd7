#!/usr/bin/python3 -ISBXutf8
import os
import sys

# By the real path, so that a job which runs during an upgrade goes on importing its own version.
sys.path.append(os.path.realpath("/usr/local/lib/tigon/current"))
if sys.argv[1:2] != ["vm"]:
    print("On this host there is only `tigon vm`. See: tigon vm --help", file=sys.stderr)
    sys.exit(2)

from tigon.vm.command import main

sys.exit(main(sys.argv[2:]))
