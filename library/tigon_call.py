#!/usr/bin/python
DOCUMENTATION = """
module: tigon_call
short_description: Call one of Tigon's functions on a host
description:
  - Tigon's other modules reach a host through this one. It is not for playbooks.
  - It is a JSONARGS module, and so does without Ansible's own library, which a host would compile anew for every task.
options:
  call:
    description:
      - A line of JSON with the function and its arguments, and then Tigon's archive if the host lacks it.
      - All is compressed, and in base64.
    type: str
    required: true
author: Tigon
"""

import sys

del sys.path[0]  # nothing is imported from the folder that the login began in

import base64
import hashlib
import importlib
import json
import os
import zlib

ARGUMENTS = r"""<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>"""
INSTALLED = "/usr/local/lib/tigon/tigon.pyz"


def installed(sha256: str) -> bytes:
    """The host's archive, if it is the one that is asked for."""
    try:
        with open(INSTALLED, "rb") as file:  # noqa: PTH123
            code = file.read()
    except OSError:
        return b""
    return code if hashlib.sha256(code).hexdigest() == sha256 else b""


def main() -> None:
    line, _, sent = zlib.decompress(base64.b64decode(json.loads(ARGUMENTS)["call"])).partition(b"\n")
    call = json.loads(line)
    own = installed(call["sha256"])
    result: dict[str, object] = {"lacks_code": not own}
    if code := own or sent:
        # From memory, so that a check run writes nothing, and a call may replace the host's archive.
        os.write(archive := os.memfd_create("tigon.pyz"), code)
        sys.path.insert(0, f"/proc/self/fd/{archive}")
        os.chdir("/")  # root may be shut out of a home on NFS
        try:
            importlib.import_module("tigon.base.programs").use_system_programs()
            function = getattr(importlib.import_module(call["module"]), call["function"])
            result["answer"] = json.dumps(function(*call["args"], **call["kwargs"]))
        except Exception as error:
            foreseen = isinstance(error, OSError) or type(error).__module__.startswith("tigon.")
            why = str(error) if foreseen else importlib.import_module("traceback").format_exc()
            result = {"failed": True, "msg": why}
    print(f"\n{json.dumps(result)}")


if __name__ == "__main__":
    main()
