"""What a hypervisor needs for one VM. A node works this out at each start, so it imports nothing."""

# In MiB: QEMU itself, each vCPU's threads, and the guest's page tables.
COST_PER_VM = 128
COST_PER_VCPU = 8
RAM_PER_PAGE_TABLE_MIB = 512
COST_OF_EMULATION = 128  # the guest's code, translated

# In Placement, the mark of a host whose cores and memory Slurm gives out, whatever its allocation ratio.
SLURM_TRAIT = "CUSTOM_TIGON_SLURM"

SMALLEST_RAM = 256
RAM_STEP = 2  # each NUMA node's part is a whole number of 2 MiB huge pages


def overhead(vcpus: int, ram_mib: int) -> int:
    return COST_PER_VM + COST_PER_VCPU * vcpus - (-ram_mib // RAM_PER_PAGE_TABLE_MIB)


def further_tables(share_mib: int) -> int:
    """A job's cgroup is charged for two more sets of page tables: KVM's own, and virtiofsd's."""
    return -(-2 * share_mib // RAM_PER_PAGE_TABLE_MIB)


def least_share(vcpus: int, ram_mib: int, emulated: bool) -> int:
    """The memory that a job needs for a guest of this size."""
    needed = ram_mib + overhead(vcpus, ram_mib) + (COST_OF_EMULATION if emulated else 0)
    return needed + further_tables(needed + further_tables(2 * needed))


def most_ram(vcpus: int, share_mib: int, step: int) -> int:
    """The largest multiple of `step` that fits the share together with its cost."""
    return (share_mib - overhead(vcpus, 0)) * RAM_PER_PAGE_TABLE_MIB // (RAM_PER_PAGE_TABLE_MIB + 1) // step * step
