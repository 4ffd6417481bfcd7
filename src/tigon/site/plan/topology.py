"""The tree of switches that Slurm keeps a job's nodes close on."""

from collections.abc import Container

from ..cluster import Cluster
from ..schema.site import Switch


def switch_tree(cluster: Cluster, present: Container[str]) -> dict[str, Switch]:
    """Empty if the inventory describes no switches. Otherwise every node is on one tree, so any job can span it."""
    site = cluster.site
    if not site.switches and not any(pool.nodes_per_switch for pool in site.pools.values()):
        return {}
    leaves = {name: switch.nodes for name, switch in site.switches.items()}
    placed = {node for nodes in leaves.values() for node in nodes}
    for name, pool in site.pools.items():
        nodes = [node for node in cluster.pool_nodes[name] if node not in placed]
        size = pool.nodes_per_switch or len(nodes) or 1
        leaves |= {f"tigon-{name}-{at // size + 1}": nodes[at : at + size] for at in range(0, len(nodes), size)}

    tree: dict[str, Switch] = {}

    def add(name: str) -> bool:
        """Slurm refuses a switch with nothing beneath it."""
        nodes = [node for node in leaves[name] if node in present]
        children = [child for child in site.switches.get(name, Switch()).switches if child in tree or add(child)]
        if nodes or children:
            tree[name] = Switch.model_construct(nodes=nodes, switches=children)
        return name in tree

    beneath = {child for switch in site.switches.values() for child in switch.switches}
    tops = [name for name in leaves if name not in beneath and add(name)]
    if len(tops) > 1:
        tree["tigon-top"] = Switch.model_construct(switches=tops)
    return tree
