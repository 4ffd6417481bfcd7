"""Which of a slurm.conf's settings mean the same on a cluster that Tigon builds."""

import re
from collections.abc import Iterable

from tigon.site.slurm_settings import CLUSTER_DEFAULTS

from .notes import Notes

# Slurm 24.11's settings that are policy, and depend on no path, program or plugin of the old installation.
_CARRIED = """
    AccountingStorageEnforce AccountingStorageTRES AccountingStoreFlags AllowSpecResourcesUsage BatchStartTimeout
    BcastParameters CommunicationParameters CompleteWait CpuFreqDef CpuFreqGovernors DefCPUPerGPU DefMemPerCPU
    DefMemPerGPU DefMemPerNode DependencyParameters DisableRootJobs EioTimeout EnforcePartLimits EpilogMsgTime
    FairShareDampeningFactor FirstJobId GetEnvTimeout GpuFreqDef GroupUpdateForce GroupUpdateTime InactiveLimit
    InteractiveStepOptions JobAcctGatherFrequency JobFileAppend JobRequeue KillOnBadExit KillWait LaunchParameters
    Licenses MCSParameters MCSPlugin MailDomain MaxArraySize MaxBatchRequeue MaxJobCount MaxJobId MaxMemPerCPU
    MaxMemPerNode MaxStepCount MaxTasksPerNode MessageTimeout MinJobAge MpiParams OverTimeLimit PreemptExemptTime
    PreemptMode PreemptParameters PreemptType PriorityCalcPeriod PriorityDecayHalfLife PriorityFavorSmall
    PriorityFlags PriorityMaxAge PriorityType PriorityUsageResetPeriod PriorityWeightAge PriorityWeightAssoc
    PriorityWeightFairshare PriorityWeightJobSize PriorityWeightPartition PriorityWeightQOS PriorityWeightTRES
    PrivateData PrologEpilogTimeout PrologFlags PropagatePrioProcess PropagateResourceLimits
    PropagateResourceLimitsExcept RequeueExit RequeueExitHold ResvOverRun ReturnToService SchedulerParameters
    SchedulerTimeSlice SchedulerType ScronParameters SelectTypeParameters SlurmctldTimeout SlurmdTimeout
    SrunPortRange TCPTimeout TopologyParam TrackWCKey TreeWidth UnkillableStepTimeout VSizeFactor WaitTime
    X11Parameters
"""
_SPELLING = {name.lower(): name for name in _CARRIED.split()}
_SLURMS_OWN = {
    "inactivelimit": "0", "killwait": "30", "minjobage": "300", "slurmdtimeout": "300", "waittime": "0",
    "jobacctgatherfrequency": "30", "jobrequeue": "1", "firstjobid": "1", "priorityfavorsmall": "no",
    "preemptmode": "off", "preempttype": "preempt/none", "trackwckey": "no", "groupupdatetime": "600",
    "groupupdateforce": "1", "allowspecresourcesusage": "no", "completewait": "0", "priorityflags": "fair_tree",
    "jobfileappend": "0",
}  # fmt: skip

_REASONS = {
    r"fastschedule|cachegroups|cryptotype|jobcheckpoint.*|checkpoint.*|schedulerport|schedulerauth|schedulerrootfilter"
    r"|memlimitenforce|jobcredential.*|accountingstorageloc|sallocdefaultcommand|launchtype|extsensors.*|power(pl|pa).*"
    r"|layouts|msgaggregationparams|corespecplugin": "Slurm 24.11 no longer has it",
    r"backup.*|slurmctldhost|slurmctldaddr": "for a backup, add it to the group controller, and set cluster_failover",
    r"(suspend|resume).*": "power saving needs the old cluster's programs",
    r".*(prolog|epilog)|jobsubmitplugins": "the script was not found, or cluster_hooks has no such hook",
    r"(accounting|default)storage.*": "Tigon runs slurmdbd. cluster_accounting_dump keeps the history",
    r".*(log|debug|pidfile|spooldir).*|statesavelocation|plugindir|tmpfs|slurmd?user|slurm(ctl)?dport": (
        "Tigon uses Debian's paths, ports and users, and the journal"
    ),
    r"auth.*|credtype": "Tigon uses Slurm's own authentication",
    r"proctracktype|taskplugin.*|selecttype|jobacctgather.*|mpidefault|switchtype|usepam": (
        "Tigon uses cgroups, cons_tres and PMIx"
    ),
    r"downnodes": "drain these nodes with scontrol",
    r".*prog(ram)?|healthcheck.*|jobcomp.*|acctgather.*|plugstackconfig|clifilterplugins|jobcontainer.*|.*ctld": (
        "it needs a program or file of the old cluster's. Install that with a role, then set it under cluster_slurm"
    ),
}
_UNKNOWN = "Tigon does not know whether it would mean the same. If it would, set it under cluster_slurm"


def carried(settings: Iterable[tuple[str, str, str]], notes: Notes) -> dict[str, str]:
    kept: dict[str, str] = {}
    for place, name, value in settings:
        key = name.lower()
        if key == "accountingstorejobcomment":
            key, value = "accountingstoreflags", "job_comment" if value.lower() in ("yes", "1") else ""
        if key not in _SPELLING:
            notes.add(place, name, next((why for keys, why in _REASONS.items() if re.fullmatch(keys, key)), _UNKNOWN))
        elif not value or re.search(r'["\\]', value):
            notes.add(place, name, "its value is empty, or holds a quote or a backslash")
        else:
            kept[_SPELLING[key]] = value
    if any(name.startswith("PriorityWeight") for name in kept):
        # The site's weights would mean something else beside Tigon's.
        kept |= {name: "0" for name in CLUSTER_DEFAULTS if name.startswith("PriorityWeight") and name not in kept}

    def usual(name: str) -> str:
        return CLUSTER_DEFAULTS.get(name, _SLURMS_OWN.get(name.lower(), "")).lower()

    return {name: value for name, value in kept.items() if value.lower() != usual(name)}
