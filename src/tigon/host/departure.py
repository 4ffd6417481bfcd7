"""Takes the cluster's keys from hosts that have left. Ansible no longer knows them, so the controller reaches them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from tigon.base import ssh
from tigon.base.programs import Outcome, shell_script

from .work import Entry


def retire(hosts: Sequence[Entry]) -> dict[str, str]:
    """Why each host that could not be reached was not. One that `stays` in the inventory only stops being a node."""
    script = shell_script(__package__, "retire.sh")

    def one(host: Entry) -> Outcome:
        remote = ssh.Remote(host["address"], [host["key"]], connect_seconds=5)
        return remote.capture(["sh", "-ec", script, "retire", "node" if host["stays"] else "all"], timeout=120)

    with ThreadPoolExecutor(32) as pool:
        outcomes = zip(hosts, pool.map(one, hosts), strict=True)
        return {host["name"]: ssh.complaint(done) for host, done in outcomes if not done.ok}
