"""Submits pilots while an outside HTCondor pool has work for idle nodes. It runs as their user, on a login node."""

import json
import math
import shlex
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tigon.base.errors import Failed
from tigon.base.programs import run
from tigon.slurm import jobs, partitions
from tigon.slurm.commands import SlurmError

SETTINGS, TOKEN = Path("/etc/tigon/pilots.json"), Path("/etc/tigon/pilot-token")
_JOINING_SECONDS = 120  # for which a running pilot may not yet have been given its work
_MOST_JOBS = 20_000
_MODULE = "module load Singularity"
_CLIENT = """include ifexist : /etc/condor/condor_config
LOCAL_CONFIG_DIR =
LOCAL_CONFIG_FILE =
COLLECTOR_HOST = {collector}
SEC_TOKEN_DIRECTORY = $ENV(PILOT)/tokens
SEC_DEFAULT_AUTHENTICATION = REQUIRED
SEC_DEFAULT_AUTHENTICATION_METHODS = FS, IDTOKENS
SEC_CLIENT_AUTHENTICATION_METHODS = IDTOKENS, FS
SEC_DEFAULT_ENCRYPTION = REQUIRED
SEC_DEFAULT_INTEGRITY = REQUIRED
"""
_DAEMONS = """DAEMON_LIST = MASTER, STARTD
LOCAL_DIR = $ENV(PILOT)
LOG = $(LOCAL_DIR)/log
LOCK = $(LOG)
RUN = $(LOG)
SPOOL = $(LOG)
EXECUTE = $(LOCAL_DIR)/execute
USE_SHARED_PORT = False
CCB_ADDRESS = $(COLLECTOR_HOST)
ALLOW_DAEMON = $(USERNAME)@*, condor@*, submit-side@matchsession
ALLOW_WRITE = $(ALLOW_DAEMON)
ALLOW_READ = $(ALLOW_DAEMON)
BASE_CGROUP =
MOUNT_UNDER_SCRATCH =
RUNBENCHMARKS = False
STARTD_NAME = pilot$ENV(PILOT_JOB)
MASTER_NAME = $(STARTD_NAME)
NUM_CPUS = $ENV(PILOT_CPUS)
MEMORY = $ENV(PILOT_MEMORY)
use feature : PartitionableSlot
START = ({constraint}) && time() < $ENV(PILOT_BEGAN) + {accepting}
STARTD_NOCLAIM_SHUTDOWN = {idle_time}
MASTER.DAEMON_SHUTDOWN_FAST = STARTD_StartTime =?= 0 && time() - DaemonStartTime > 10
MASTER_UPDATE_INTERVAL = 10
POLLING_INTERVAL = 5
MachineMaxVacateTime = 5
UPDATE_INTERVAL = {update}
"""


def _container(given: Mapping[str, Any], folder: str) -> str:
    """It sees nothing of the cluster's file systems but this one folder."""
    closed = "--containall --cleanenv --no-mount bind-paths,hostfs,cwd --bind /etc/hosts,/etc/resolv.conf"
    own = f"--workdir {folder} --bind {folder}:/pilot --pwd /pilot"
    return f"singularity exec {closed} {own} {shlex.quote(given['image'])}"


def _lay_out(config: str, token: str) -> str:
    return f"""umask 077; mkdir tokens log execute
printf %s {shlex.quote(token)} >tokens/pool
printf %s {shlex.quote(config)} >config"""


def idle_work(given: Mapping[str, Any], token: str) -> list[tuple[float, float]]:
    """The CPUs and MiB of each outside job that waits, and would fit a node."""
    fits = f"JobStatus == 1 && JobUniverse == 5 && RequestCpus <= {given['cpus']} && RequestMemory <= {given['memory']}"
    ask = ["condor_q", "-global", "-allusers", "-limit", str(_MOST_JOBS)]
    ask += ["-constraint", f"{fits} && ({given['constraint']})", "-af", "RequestCpus", "RequestMemory"]
    with tempfile.TemporaryDirectory() as folder:
        within = f"{_container(given, shlex.quote(folder))} env PILOT=/pilot CONDOR_CONFIG=/pilot/config"
        script = [_MODULE, f"set -e; cd {shlex.quote(folder)}", _lay_out(_CLIENT.format_map(given), token)]
        shown = run(["bash", "--login"], timeout=120, stdin="\n".join([*script, f"{within} {shlex.join(ask)}"]))
    rows = (line.split() for line in shown.splitlines())
    return [(float(r[0]), float(r[1])) for r in rows if len(r) == 2 and all(e.replace(".", "", 1).isdigit() for e in r)]


def script(given: Mapping[str, Any], token: str) -> str:
    """It takes no new work in the last quarter of its time."""
    times = {"accepting": given["max_time"] * 45, "update": max(min(given["idle_time"] // 4, 60), 2)}
    config = (_CLIENT + _DAEMONS).format_map({**given, **times})
    memory = f"${{SLURM_MEM_PER_NODE:-{given['memory']}}}"
    if given["vm_image"]:
        within, folder, cpus, memory = "", '"$PWD"', "$(nproc)", "$(free -m | awk '/^Mem/ {print $7}')"
    else:
        within, folder, cpus = _container(given, '"$PWD"'), "/pilot", "$SLURM_CPUS_ON_NODE"
    values = f'PILOT={folder} CONDOR_CONFIG={folder}/config PILOT_JOB="$SLURM_JOB_ID" PILOT_CPUS="{cpus}"'
    return f"""#!/bin/bash --login
{_MODULE if within else ""}
set -e; cd "$(mktemp -d)"
{_lay_out(config, token)}
trap 'tail -n 40 log/MasterLog log/StartLog' EXIT
{within} env {values} PILOT_MEMORY="{memory}" PILOT_BEGAN="$EPOCHSECONDS" \\
  /usr/sbin/condor_master -f &
# Slurm signals this shell alone. HTCondor must give its jobs back, or their pool waits out their lease.
trap 'kill -TERM $!; wait $!' TERM
wait $! || [ $? = 99 ]
"""


def wanted(given: Mapping[str, Any], work: Sequence[tuple[float, float]], fresh: int, present: int, idle: int) -> int:
    """How many more. `fresh` pilots have yet to take their part of the work."""
    needed = max(sum(cpus for cpus, _ in work) / given["cpus"], sum(mib for _, mib in work) / given["memory"])
    return int(max(min(math.ceil(needed) - fresh, idle, (given["max_nodes"] or math.inf) - present), 0))


def main() -> None:
    given, token = json.loads(SETTINGS.read_text()), TOKEN.read_text()
    ours = ["--me", f"--partition={given['name']}"]
    # Slurm boots an elastic node sooner than preempt a pilot, so local work that has spilled over sends all away.
    if given["spill"] and jobs.read("--states=CF,R", f"--nodelist={given['spill']}"):
        run(["scancel", *ours], timeout=120)
        return
    if not (work := idle_work(given, token)):
        run(["scancel", *ours, "--state=PENDING"], timeout=120)
        return
    pilots = jobs.read(*ours)
    waiting = sum(pilot.state == "PENDING" for pilot in pilots)
    joining = sum(pilot.state == "RUNNING" and time.time() - pilot.start < _JOINING_SECONDS for pilot in pilots)
    idle = sum(each.nodes["idle"] for each in partitions.read(f"--partition={given['name']}").values())
    options = [f"--{key}={given['name']}" for key in ("partition", "qos", "account")]
    options += ["--job-name=pilot", "--nodes=1", "--exclusive", "--no-requeue", f"--time={given['max_time']}"]
    options += ["--output=pilot-%N.log", "--export=NONE"]
    options += [f"--vm-image={given['vm_image']}"] if given["vm_image"] else []
    options += [f"--mem={given['memory']}", f"--cpus-per-task={given['cpus']}"]
    for _ in range(wanted(given, work, waiting + joining, len(pilots), idle - waiting)):
        submitted = run(["sbatch", *options], stdin=script(given, token), timeout=120)
        print(f"For {len(work)} waiting job(s):", submitted.strip())


if __name__ == "__main__":
    try:
        main()
    except (Failed, SlurmError) as error:
        sys.exit(str(error))
