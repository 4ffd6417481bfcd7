"""The lab has four cores, so a cluster of three leaves room for one more VM."""

import json
import shlex

import pytest
from labs.states import step

pytestmark = pytest.mark.after("cluster_templates")

RESEARCHER, STUDENT = "researcher@login1", "student@login1"
SUM = """#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
int main(int argc, char **argv) {
    int rank, size; long part = 0, all; char name[64];
    MPI_Init(&argc, &argv); MPI_Comm_rank(MPI_COMM_WORLD, &rank); MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (long each = rank; each <= 1000; each += size) part += each;
    MPI_Allreduce(&part, &all, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    gethostname(name, sizeof name); printf("%s %d %ld\\n", name, size, all);
    return MPI_Finalize();
}
"""
# Notes every frame that has the word, from when it says so.
LISTEN = """import socket
card = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3)); card.bind(("cluster0", 0))
with open("/tmp/heard", "wb", 0) as heard:
    while True:
        frame, source = card.recvfrom(2000)
        if b"knock-" in frame and source[2] != socket.PACKET_OUTGOING: heard.write(frame[14:].strip(b"\\0") + b" ")
"""
KNOCK = """import socket, sys
card = socket.socket(socket.AF_PACKET, socket.SOCK_RAW); card.bind(("cluster0", 0))
card.send(b"\\xff" * 6 + b"\\x02" * 6 + b"\\x88\\xb5knock-" + sys.argv[1].encode())
"""
FORGE = """import socket, sys
node, job, port, word = sys.argv[1:]
out = socket.socket(socket.AF_INET, socket.SOCK_DGRAM); out.bind(("", int(port)))
header = b"\\x08\\0\\0\\0" + (int(job) << 8).to_bytes(4, "big")
out.sendto(header + b"\\xff" * 6 + b"\\x02" * 6 + b"\\x88\\xb5knock-" + word.encode(), (node, 530))
"""


class Cluster:
    def __init__(self, lab, options, who=RESEARCHER):
        self.lab, self.who, self.user = lab, who, lab.host(who)
        self.job = json.loads(self.user.check_output(f"tigon vm cluster create --json --wait {options}"))["job"]

    def run(self, command):
        return self.user.check_output("tigon vm cluster ssh %s %s", self.job, command)

    def write(self, path, text):
        self.run(f"printf %s {shlex.quote(text)} >{path}")

    def delete(self):
        self.user.check_output(f"tigon vm cluster delete {self.job}")
        self.lab.eventually(lambda: self.job not in self.lab.admin("mgmt", "squeue -h -o %i").split())


def remains(lab):
    looks = "pgrep -a -u researcher,student || :; pgrep -af '[s]ervices network' || :; ls /var/local/tmp"
    return "".join(lab.admin(node, f"{looks}; ss -Huan sport ge :530 and sport le :593") for node in ("hv1", "hv2"))


@step
def cluster_templates(lab):
    lab.host(RESEARCHER).check_output("tigon vm cluster create --wait --nodes 2 --spread -- true")


@pytest.fixture
def cluster(lab):
    yield (made := Cluster(lab, "--nodes 3 --service mpi --time 1h"))
    made.delete()


def test_it_is_one_job_on_two_hypervisors(lab, cluster):
    (listed,) = json.loads(cluster.user.check_output("tigon vm cluster list --json"))
    assert [listed[key] for key in ("job", "state", "vms", "nodes")] == [cluster.job, "ready", 3, "hv[1-2]"]
    assert lab.admin("mgmt", "squeue -h -o '%u %C'") == "researcher 3"
    assert len(json.loads(cluster.user.check_output("tigon vm list --json"))) == 3


def test_the_user_has_one_account_with_root_and_the_heads_folders_on_every_vm(cluster):
    cluster.user.check_output("echo outside >data")
    cluster.run("echo home >note; echo opt | sudo tee /opt/note; head -c 5M /dev/urandom >large")
    look = "hostname; id -u; sudo id -u; cat note /opt/note /site/home/researcher/data; md5sum <large"
    digest = cluster.run("md5sum <large").split()
    for name in ("head", "node1", "node2"):
        said = cluster.run(f"ssh -oBatchMode=yes node1 {shlex.quote(f'ssh {name} {shlex.quote(look)}')}")
        assert said.split() == [name, "2001", "0", "home", "opt", "outside", *digest]
    assert cluster.run("ssh node2 findmnt -no FSTYPE /home") == "nfs4"
    assert not cluster.user.file("note").exists


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_an_mpi_program_built_in_the_heads_home_runs_on_every_vm(cluster, mpi):
    cluster.write("sum.c", SUM)
    said = cluster.run(f"mpicc.{mpi} -o sum-{mpi} sum.c && timeout 600 mpirun.{mpi} -n 3 ./sum-{mpi}")
    assert sorted(said.splitlines()) == [f"{name} 3 500500" for name in ("head", "node1", "node2")]


def test_no_other_cluster_or_user_can_reach_it_or_hear_it(lab, cluster):
    other = Cluster(lab, "--nodes 1", STUDENT)
    for each in (cluster, other):
        each.write("listen.py", LISTEN)
        each.write("knock.py", KNOCK)
        each.run("sudo systemd-run python3 $PWD/listen.py; until [ -e /tmp/heard ]; do sleep 0.5; done")
    # Its own network has the same addresses.
    connect = "timeout 30 bash -c 'head -c3 </dev/tcp/198.51.100.2/22' 2>/dev/null || echo none"
    assert (cluster.run(connect), other.run(connect)) == ("SSH", "none")
    other.run("sudo python3 knock.py neighbour")
    other.user.check_output("python3 -c %s hv1 %s 0 student", FORGE, cluster.job)
    lab.host("login1").check_output("sudo python3 -c %s hv1 %s 600 root", FORGE, cluster.job)
    cluster.run("ssh node2 sudo python3 knock.py own")
    lab.eventually(lambda: "own" in cluster.run("cat /tmp/heard"))
    assert cluster.run("cat /tmp/heard").split() == ["knock-root", "knock-own"]
    assert other.run("cat /tmp/heard") == ""
    for verb in ("ssh", "delete"):
        assert "You have no virtual cluster" in other.user.run(f"tigon vm cluster {verb} {cluster.job}").stderr
    other.delete()


def test_a_saved_head_makes_a_new_cluster_with_its_home_and_without_the_sites_folders(lab):
    cluster = Cluster(lab, "--nodes 3 --service mpi --time 1h")
    cluster.run("echo kept >kept")
    cluster.user.check_output(f"tigon vm cluster save {cluster.job} mine --replace")
    assert "mine" in cluster.user.check_output("tigon vm images").split()
    cluster.delete()
    look = "ssh node1 'cat kept; ls /site/home | wc -l'"
    done = lab.host(RESEARCHER).run(f"tigon vm cluster create --wait --nodes 2 --spread --image mine -- {look}")
    assert (done.rc, done.stderr.split()[-2:]) == (0, ["kept", "0"]), done.stderr


def test_spark_gives_the_right_answer_from_both_workers(lab):
    cluster = Cluster(lab, "--nodes 2 --spread --service spark --time 2h")
    cluster.write(
        "squares.py",
        """import pyspark, socket
context = pyspark.SparkContext()
parts = context.range(1001, numSlices=8).map(lambda each: (socket.gethostname(), each * each)).collect()
print(sum(square for _, square in parts), *sorted({name for name, _ in parts}))
""",
    )
    # Emulation is slow enough for Spark to take an executor for dead, or to begin without it.
    patient = {"network.timeout": "900s", "cores.max": 2, "scheduler.minRegisteredResourcesRatio": 1}
    patient |= {"scheduler.maxRegisteredResourcesWaitingTime": "900s", "ui.enabled": "false"}
    options = " ".join(f"--conf spark.{key}={value}" for key, value in patient.items())
    said = cluster.run(f"timeout 3600 spark-submit {options} squares.py")
    assert f"{1000 * 1001 * 2001 // 6} head node1" in said.splitlines()
    cluster.delete()


@pytest.mark.parametrize(("status", "state"), [(0, "COMPLETED"), (7, "FAILED")])
def test_a_sites_own_service_runs_and_the_cluster_ends_with_its_command(lab, status, state):
    script = f"ssh node3 'echo $GREETING; cat /tmp/count'; exit {status}"
    done = lab.host(RESEARCHER).run(
        "tigon vm cluster create --json --wait --nodes 4 --service greeter -- sh -c %s", script
    )
    assert "hello from node3\n4\n" in done.stderr
    assert (done.rc, lab.ended(RESEARCHER, json.loads(done.stdout)["job"])) == (bool(status), state)


def test_a_vm_that_cannot_start_ends_them_all_with_the_reason(lab):
    done = lab.host(RESEARCHER).run("tigon vm cluster create --wait --nodes 2 --spread --service broken")
    assert done.rc == 1
    assert "node1 on hv2 failed: it could not start broken: the licence server is away" in done.stderr
    lab.eventually(lambda: not remains(lab))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--nodes 5", "cannot hold so many VMs"),
        ("--nodes 3 --spread", "cannot hold so many VMs"),
        ("--nodes 2 --mem 100M", "needs at least --mem="),
        ("--nodes 2 --sriov", "have no SR-IOV functions"),
        ("--nodes 2 --service sprak", 'Did you mean "spark"?'),
        ("--nodes 2 --time soon", "is not a length of time"),
    ],
)
def test_what_cannot_be_is_refused_at_once(lab, options, words):
    done = lab.host(RESEARCHER).run(f"tigon vm cluster create {options}")
    assert done.rc
    assert words in done.stderr


def test_nothing_remains_after_the_time_limit(lab):
    cluster = Cluster(lab, "--nodes 4 --time 1h")
    assert remains(lab)
    cluster.user.check_output(f"scontrol update job={cluster.job} TimeLimit=1")
    assert lab.ended(RESEARCHER, cluster.job) == "TIMEOUT"
    lab.eventually(lambda: not remains(lab) and set(lab.nodes().values()) == {"IDLE"})
    assert cluster.user.check_output("tigon vm cluster list --json") == "[]"
