"""Whether this machine has hardware virtualisation."""

import os
from pathlib import Path


def cpu_flags() -> list[str]:
    """The first processor's. To read those of all takes long on a large machine."""
    with Path("/proc/cpuinfo").open() as lines:
        return next((line.partition(":")[2].split() for line in lines if line.startswith("flags")), [])


def obstacle() -> str | None:
    """Why KVM cannot be used, if it cannot."""
    if not {"vmx", "svm"}.intersection(cpu_flags()):
        return "its CPU shows neither vmx nor svm. Turn on VT-x or AMD-V in the firmware, or nested virtualisation"
    if not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return "/dev/kvm cannot be opened. See whether kvm_intel or kvm_amd loads"
    return None
