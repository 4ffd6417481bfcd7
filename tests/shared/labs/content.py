"""Digests of what a snapshot, or a test's verdict, depends on."""

import functools

from tigon.images.recipe import digest

from .lab import PROJECT


@functools.cache
def of_product():
    parts = ["src", "roles", "playbooks", "library", "images", "site.yml", "ansible.cfg", "uv.lock"]
    return digest(None, [*(PROJECT / part for part in parts), *sorted(PROJECT.glob("*_plugins"))])


@functools.cache
def of_cluster(cluster):
    return digest(of_product(), [*_beside_the_tests(cluster.parent), PROJECT / "molecule/roles"])


def _beside_the_tests(scenario):
    return [path for path in sorted(scenario.glob("[!.]*")) if path.name != "tests" and not path.is_symlink()]


@functools.cache
def of_test(file, scenario):
    shared = [PROJECT / each for each in ("tests/shared", "conftest.py", "tests/conftest.py", "molecule/conftest.py")]
    manual = [PROJECT / "docs", PROJECT / "inventories/lab/group_vars"]  # whose examples some tests run
    own = [file, *file.parent.glob("conftest.py")]
    if scenario:
        own += [(scenario / "cluster").resolve(), *_beside_the_tests(scenario)]
    return digest(of_product(), [*own, *shared, *manual, PROJECT / "molecule/roles"])
