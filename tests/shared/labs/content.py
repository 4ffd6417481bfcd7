"""Digests of what a snapshot, or a test's verdict, depends on."""

import functools

from tigon.images.recipe import digest

from .lab import PROJECT


@functools.cache
def of_product():
    parts = ["src", "roles", "playbooks", "library", "module_utils", "images", "site.yml", "ansible.cfg", "uv.lock"]
    return digest(None, [*(PROJECT / part for part in parts), *sorted(PROJECT.glob("*_plugins"))])


@functools.cache
def of_cluster(cluster):
    """With all that lies beside it, but for the tests."""
    beside = [path for path in sorted(cluster.parent.iterdir()) if path.name != "tests"]
    return digest(of_product(), [*beside, PROJECT / "molecule/roles"])


@functools.cache
def of_test(file):
    shared = [PROJECT / each for each in ("tests/shared", "conftest.py", "tests/conftest.py", "molecule/conftest.py")]
    cluster = (file.parent.parent / "cluster").resolve()
    manual = [PROJECT / "docs", PROJECT / "inventories/lab/group_vars"]  # whose examples some tests run
    own = [file, *file.parent.glob("conftest.py")]
    return digest(of_cluster(cluster) if cluster.exists() else of_product(), [*own, *shared, *manual])
