"""The recap that ends a playbook's output."""

import re


def assert_unchanged(output):
    assert set(re.findall(r"\bchanged=(\d+)", output)) == {"0"}, output
