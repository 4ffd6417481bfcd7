import math

from hypothesis import given
from hypothesis import strategies as st

from tigon.slurm import jobs, nodes, partitions

SEPARATOR = "|5f3a9c01"
WAITING = dict.fromkeys(jobs.COLUMNS, "(null)") | {
    "JobID": "12", "JobArrayID": "9_3", "ArrayJobID": "9", "ArrayTaskID": "3", "HetJobID": "N/A", "State": "PENDING",
    "RestartCnt": "2", "NodeList": "", "Partition": "a,b", "NumCPUs": "2K", "NumNodes": "4-8",
    "TimeLimit": "1-02:03:04", "TimeUsed": "0:00", "StartTime": "N/A", "EndTime": "N/A",
}  # fmt: skip
NODE = """NodeName=n1 Arch=x86_64 CoresPerSocket=2
   NodeAddr=10.0.0.5 NodeHostName=n1 Version=24.11.5
   RealMemory=4000 AllocMem=500 FreeMem=N/A Sockets=1 Boards=1
   CPUSpecList=0 MemSpecLimit=1000
   State=MIXED+CLOUD+DRAIN ThreadsPerCore=1 TmpDisk=0 Weight=1 Owner=N/A MCS_label=N/A
   Partitions=batch,cloud
   BootTime=90 SlurmdStartTime=100
   Reason=bad fan State=IDLE RealMemory=1 [root@110]
   Extra={"ssh":"AAAA+/="}

"""


def squeue(*rows):
    return "".join("".join(row[column] + SEPARATOR for column in jobs.COLUMNS) + f"{SEPARATOR}$\n" for row in rows)


def test_a_waiting_task_is_named_by_its_array_and_has_no_times():
    (job,) = jobs.parse(squeue(WAITING), SEPARATOR)
    assert (job.id, job.attempt, job.cpus, job.size, job.limit) == ("9_3", "12.2", 2048, 4, 93784)
    assert (job.start, job.end, job.nodes, job.partitions, job.leader) == (0, math.inf, (), ("a", "b"), "")


def test_the_waiting_tasks_of_an_array_go_by_their_records_number():
    (job,) = jobs.parse(squeue(WAITING | {"JobArrayID": "9_[4-7%2]", "ArrayTaskID": "4-7%2"}), SEPARATOR)
    assert (job.id, job.label) == ("12", "9_[4-7]")


@given(st.text("|$\t\n 1"), st.text("|$\t\n 1"))
def test_no_text_of_a_jobs_owner_passes_for_another_field_or_job(comment, constraint):
    read = jobs.parse(squeue(WAITING | {"Comment": comment, "Feature": constraint}, WAITING), SEPARATOR)
    assert [(job.comment, job.features, job.limit) for job in read] == [(comment, constraint, 93784), ("", "", 93784)]


def test_a_nodes_reason_passes_for_no_other_field():
    node = nodes.parse(NODE)["n1"]
    assert (node.flags, node.reason) == ({"MIXED", "CLOUD", "DRAIN"}, "bad fan State=IDLE RealMemory=1")
    assert (node.memory, node.allocated_memory, node.slurmd_started) == (3000, 500, 100)
    assert (node.address, node.host_key, node.partitions) == ("10.0.0.5", "AAAA+/=", ("batch", "cloud"))


def test_a_partitions_cpus_are_summed_over_its_nodes_states():
    batch = partitions.parse("batch*|up|1:00:00|idle|2|0/8/0/8\nbatch*|up|1:00:00|mix|1|1/3/0/4\n")["batch"]
    assert (batch.default, batch.nodes, +batch.cpus) == (True, {"idle": 2, "mix": 1}, {"allocated": 1, "idle": 11})
