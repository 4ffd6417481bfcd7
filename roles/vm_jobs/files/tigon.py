#!/usr/bin/python3 -ISBXutf8
import sys

sys.path.append("/usr/local/lib/tigon")
if sys.argv[1:2] != ["vm"]:
    print("On this host there is only `tigon vm`. See: tigon vm --help", file=sys.stderr)
    sys.exit(2)

from tigon.vm.command import main

sys.exit(main(sys.argv[2:]))
