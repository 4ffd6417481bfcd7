#!/usr/bin/python3 -IB
"""`run MODULE ARGUMENTS` runs a module of the code that lies beside this file, which is the archive's __main__.py."""

import os
import runpy
import sys

if __name__ == "__main__":
    # By the real path, so that a program which runs during an upgrade goes on importing its own version.
    sys.path.insert(0, os.path.dirname(os.path.realpath(__file__)))  # noqa: PTH120
    runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
