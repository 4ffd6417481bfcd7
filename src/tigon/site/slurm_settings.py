"""Tigon's settings for Slurm, and how a site's `slurm:` mappings combine with them."""

from collections.abc import Iterator, Mapping

from tigon.base.problems import Problem

POWER_PARTITION = "tigon-power-"  # and a pool's name: the hidden partition that holds its times for power saving

_FIXED = "Tigon depends on its value"

# Settings that a site may not give, and what to use in their place.
CLUSTER_OWNED = {
    "ClusterName": "use cluster_name",
    "NodeName": "use cluster_pools",
    "NodeSet": "use cluster_pools",
    "PartitionName": "use cluster_partitions",
    "Include": "put the settings under cluster_slurm",
    "Prolog": "use cluster_hooks.prolog",
    "Epilog": "use cluster_hooks.epilog",
    "TaskProlog": "use cluster_hooks.task_prolog",
    "TopologyPlugin": "use cluster_switches",
    **dict.fromkeys(
        ("SlurmctldHost", "SlurmctldAddr", "ControlMachine", "ControlAddr", "BackupController", "BackupAddr"),
        "use the inventory group controller",
    ),
    **dict.fromkeys(("AccountingStorageHost", "AccountingStoragePort"), "use the inventory group database"),
    **dict.fromkeys(("AuthType", "CredType"), "use cluster_secrets.slurm_key"),
    **dict.fromkeys(("SlurmUser", "SlurmdUser", "SlurmctldPort", "StateSaveLocation", "SlurmdSpoolDir"), _FIXED),
    **dict.fromkeys(("AccountingStorageType", "ProctrackType", "SelectType", "TmpFS"), _FIXED),
    "JobContainerType": "leave it out, since every job has its own /tmp, /var/tmp and /dev/shm",
    **dict.fromkeys(("SlurmctldPidFile", "SlurmdPidFile"), _FIXED),
}
# Of the nodes that cost nothing, in a cluster that buys others: one for users to ask for, and one for the budget.
OWN_FEATURE, BAR_FEATURE = "tigon-own", "tigon-no-budget"
HEALTH_CHECK = "/usr/local/libexec/tigon/health"
# With cloud nodes, these as well.
POWER_OWNED = {
    **dict.fromkeys(("ResumeProgram", "SuspendProgram", "ResumeFailProgram"), "Tigon starts and stops cloud nodes"),
    "SuspendTime": "use a pool's idle_time",
    "ResumeTimeout": "use a cloud's boot_time",
}
POOL_OWNED = {
    **dict.fromkeys(("NodeName", "NodeHostname"), "use the inventory group of the pool's name"),
    "NodeAddr": "use cluster_networks",
    **dict.fromkeys(
        ("CPUs", "Procs", "Boards", "Sockets", "SocketsPerBoard", "CoresPerSocket", "ThreadsPerCore"), "use hardware"
    ),
    "RealMemory": "use hardware.memory and system_memory",
    **dict.fromkeys(("Feature", "Features"), "use features"),
    "Weight": "use weight",
    "TmpDisk": "use local_disk",
    "Gres": "use hardware.gpus, or gres",
    "State": "use scontrol update, or static and elastic",
}
PARTITION_OWNED = {
    "PartitionName": "the partition's key is its name",
    "Nodes": "use pools or nodes",
    "Default": "use default",
    "MaxTime": "use max_time",
    "DefaultTime": "use default_time",
    "MinNodes": "use min_nodes",
    "MaxNodes": "use max_nodes",
    "AllowAccounts": "use accounts",
    "AllowQos": "use qos",
    "QOS": "use limits_from",
}

# Lists of flags, where a site's entries join ours.
_LISTS = {
    "accountingstorageenforce",
    "accountingstoragetres",
    "clifilterplugins",
    "grestypes",
    "jobsubmitplugins",
    "prologflags",
    "schedulerparameters",
    "slurmctldparameters",
    "slurmdparameters",
    "taskplugin",
}
# Slurm refuses a configuration that has both of a pair, so the site's displaces our default.
_RIVALS = {
    "defmempernode": "defmempercpu",
    "defmempergpu": "defmempercpu",
    "propagateresourcelimits": "propagateresourcelimitsexcept",
}

CLUSTER_DEFAULTS = {
    "SlurmUser": "slurm",
    "AuthType": "auth/slurm",
    "CredType": "cred/slurm",
    "StateSaveLocation": "/var/lib/slurm/slurmctld",
    "SlurmdSpoolDir": "/var/lib/slurm/slurmd",
    "SlurmctldPidFile": "/run/slurmctld/slurmctld.pid",
    "SlurmdPidFile": "/run/slurm/slurmd.pid",
    # Under systemd, slurmstepd logs nowhere without it.
    "SlurmdSyslogDebug": "error",
    "SlurmctldParameters": "enable_configless",
    "ReturnToService": "2",
    "SelectType": "select/cons_tres",
    "SelectTypeParameters": "CR_Core_Memory",
    "SchedulerType": "sched/backfill",
    "SchedulerParameters": "bf_continue",
    "EnforcePartLimits": "ANY",
    "PriorityType": "priority/multifactor",
    "PriorityDecayHalfLife": "14-0",
    "PriorityWeightFairshare": "100000",
    "PriorityWeightAge": "10000",
    "PriorityWeightPartition": "10000",
    "PriorityWeightQOS": "100000",
    "ProctrackType": "proctrack/cgroup",
    "TaskPlugin": "task/cgroup,task/affinity",
    "JobAcctGatherType": "jobacct_gather/cgroup",
    "AccountingStorageType": "accounting_storage/slurmdbd",
    # What the controller keeps while the database is away. It drops further records.
    "MaxDBDMsgs": "2000000",
    "PrologFlags": "Contain",
    "JobContainerType": "job_container/tmpfs",
    "PropagateResourceLimitsExcept": "MEMLOCK",
    "MpiDefault": "pmix",
    "TmpFS": "/var/local/tmp",
    "JobSubmitPlugins": "lua",
}


def refusals(path: str, given: Mapping[str, str], owned: Mapping[str, str]) -> Iterator[Problem]:
    instead = {name.lower(): advice for name, advice in owned.items()}
    seen: set[str] = set()
    for name in given:
        if advice := instead.get(name.lower()):
            yield Problem(f"{path}.{name}", f"would displace a setting of Tigon's: {advice}")
        elif name.lower() in seen:
            yield Problem(f"{path}.{name}", "is given twice: Slurm ignores letter case")
        seen.add(name.lower())


def combine(ours: Mapping[str, str], theirs: Mapping[str, str]) -> dict[str, str]:
    spelling = {name.lower(): name for name in ours}
    combined = dict(ours)
    for name, value in theirs.items():
        key = spelling.get(name.lower(), name)
        if name.lower() in _LISTS:
            flags = {flag.partition("=")[0].lower(): flag for flag in f"{ours.get(key, '')},{value}".split(",") if flag}
            value = ",".join(flags.values())
        combined.pop(spelling.get(_RIVALS.get(name.lower(), ""), ""), None)
        combined[key] = value
    return combined
