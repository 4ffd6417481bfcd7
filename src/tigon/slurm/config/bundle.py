"""All that lies beside slurm.conf on the controller."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tigon.site.plan.plan import Plan

from .. import host_list, job_namespaces
from . import conf, output
from .compose import NAMES

_SCRIPTS = {"tigon-prolog": "prolog.sh", "tigon-epilog": "epilog.sh", job_namespaces.SCRIPT: "job-namespaces.sh"}
_SCRIPTS |= dict.fromkeys(
    ("job_environment.lua", "job_fit.lua", "job_vm.lua", "job_realtime.lua", "job_submit.lua"), ""
)
_VM_PLUGIN = "optional /usr/local/lib/tigon/vm_options.so\n"


def bundle(plan: Plan, shared: Mapping[str, Any]) -> dict[str, str]:
    """`shared` is the part of the plan that all hosts share."""
    hooks = shared["hooks"]
    files = {
        name: (Path(__file__).parent / "scripts" / (source or name)).read_text() for name, source in _SCRIPTS.items()
    }
    if output.filters_srun(plan.cluster.site):
        files["cli_filter.lua"] = (Path(__file__).parent / "scripts/cli_filter.lua").read_text()
    files |= {hook["name"]: hook["content"] for hook in hooks["prolog"] + hooks["epilog"]}
    files |= {f"site-submit-{number}.lua": hook["content"] for number, hook in enumerate(hooks["submit"], 1)}
    # The controller caches each user's groups until a reconfigure.
    files["tigon-groups"] = "".join(f"{group['name']}: {' '.join(group['members'])}\n" for group in shared["groups"])
    # Comments to Slurm, which carries them to every node. There they go into /etc/hosts, SSH's files and the firewall.
    files[NAMES] = "".join(f"#{kind} {line}\n" for kind, text in shared["names"].items() for line in text.splitlines())
    files[host_list.NAME] = json.dumps({"version": host_list.VERSION, "hosts": shared["host_list"]}, indent=0) + "\n"
    # Debian's has a wildcard, which the controller cannot send. sbatch complains of any plugin that is missing.
    files["plugstack.conf"] = "# Written by Tigon.\n" + (_VM_PLUGIN if plan.cluster.hypervisors else "")
    return files | conf.files(plan)
