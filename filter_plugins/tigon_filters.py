from collections.abc import Callable

from tigon.ansible.filters import hostlist, hostlist_expand, vm_sizes


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        return {"hostlist": hostlist, "hostlist_expand": hostlist_expand, "vm_sizes": vm_sizes}
