import pytest
from ansible.plugins.inventory import expand_hostname_range
from hypothesis import given
from hypothesis import strategies as st

from tigon.base.problems import BadInput
from tigon.importer.folder import host_patterns, import_cluster
from tigon.slurm.config import syntax
from tigon.slurm.config.definitions import from_files

OLD = {
    "slurm.conf": """clustername = Old   # a comment
ControlMachine=head
ControlAddr=10.0.0.1
FastSchedule=1
MaxArraySize=9001
MailDomain={{lookup}}
Prolog=/etc/slurm/scripts/before.sh
Epilog=/opt/nowhere.sh
TopologyPlugin=topology/tree
INCLUDE /etc/slurm/%c-nodes.conf
NodeSet=big Feature=fat
PartitionName=DEFAULT MaxTime=2-0 Shared=NO
partitionname=all Nodes=ALL \\
   Default=yes Priority=5
PartitionName=large Nodes=big,c08 AllowAccounts=Lief MaxTime=90
""",
    "old-nodes.conf": """NodeName=DEFAULT Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=64000
NodeName=c[08-11] Procs=8
NodeName=g[9-10] NodeAddr=10.0.1.[9-10] Gres=gpu:V100:2,scratch:4G Feature=fat RealMemory=190000
""",
    "gres.conf": "NodeName=g[9-10] Name=gpu Type=V100 File=/dev/nvidia[0-1] Cores=4-7\n",
    "topology.conf": "SwitchName=s1 Nodes=c[08-11]\nSwitchName=s2 Nodes=g[9-10]\nSwitchName=top Switches=s[1-2]\n",
    "scripts/before.sh": "#!/bin/sh\ntrue\n",
}


def old(folder, changed=None, encode=str.encode):
    for name, text in (OLD | (changed or {})).items():
        (folder / "old" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "old" / name).write_bytes(encode(text))
    return folder / "old/slurm.conf"


@pytest.mark.parametrize("encode", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_the_plan_of_an_import_has_the_old_nodes_partitions_and_policy(tigon, tmp_path, encode):
    result = tigon("import", old(tmp_path, encode=encode), tmp_path / "new", "--json")
    planned = from_files({"slurm.conf": (text := tigon("plan", "-i", tmp_path / "new", "--slurm-conf"))})
    assert {
        name: (node.layout, node.values["realmemory"], node.values.get("gres")) for name, node in planned.nodes.items()
    } == {
        **dict.fromkeys(["c08", "c09", "c10", "c11"], ((2, 4, 2, 8), "64000", None)),
        **dict.fromkeys(["g9", "g10"], ((2, 4, 2, 16), "190000", "gpu:V100:2,scratch:4G")),
    }
    assert planned.nodes["g10"].values["nodeaddr"] == "10.0.1.10"
    assert planned.partitions["large"].nodes == ["c08", "g9", "g10"]
    assert {"maxtime": "01:30:00", "allowaccounts": "lief"}.items() <= planned.partitions["large"].values.items()
    assert {"maxtime": "2-00:00:00", "default": "YES", "prioritytier": "5"}.items() <= planned.partitions[
        "all"
    ].values.items()
    assert {"SlurmctldHost=head(10.0.0.1)", "MaxArraySize=9001", "MailDomain={{lookup}}"} <= set(text.split())
    assert "gpu_sockets: [1, 1]" in (tmp_path / "new/group_vars/all.yml").read_text()
    assert (tmp_path / "new/files/prolog-1-before.sh").read_text() == OLD["scripts/before.sh"]
    assert [(note["place"], note["what"]) for note in result["not_carried_over"]] == [
        ("slurm.conf:4", "FastSchedule"),
        ("slurm.conf:8", "Epilog"),
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("Include missing.conf", "cannot include missing.conf"),
        ("Include slurm.conf", "it includes itself"),
        ("NodeName=x[1-3] NodeAddr=10.0.0.[1-2]", "2 addresses for 3 nodes"),
        ("PartitionName=p Nodes=c0[8-10]", "it names c010, which no NodeName"),
        ("NodeName=c09", "already defined at"),
        ("NodeName=x RealMemory=64G", "must be a number"),
        ("NodeName=x[1-99999999]", "more than 65,536"),
        ("PartitionName=p MaxTime=soon", "is not a time"),
        ("just words", "expected NAME=VALUE"),
    ],
)
def test_a_broken_file_is_refused_with_file_line_and_cause_and_nothing_is_written(tmp_path, line, cause):
    with pytest.raises(BadInput, match=rf"old-nodes.conf:4: .*{cause}"):
        import_cluster(old(tmp_path, {"old-nodes.conf": OLD["old-nodes.conf"] + line}), tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_a_folder_with_something_in_it_is_left_alone(tigon, tmp_path):
    assert "is not empty" in tigon("import", old(tmp_path), tmp_path / "old", status=2)


@given(st.dictionaries(st.from_regex(r"[A-Z][a-z]{0,5}", fullmatch=True), st.text("a1 #=,/[]", max_size=8), min_size=1))
def test_what_is_written_reads_back(values):
    (line,) = syntax.lines("f", " ".join(syntax.pairs(values)), problems := [])
    assert (dict(line.pairs), problems) == (values, [])


@given(st.lists(st.from_regex(r"(n|r[12]n)0?[0-9]{1,2}(-ib)?", fullmatch=True), min_size=1, max_size=40, unique=True))
def test_ansible_expands_the_hosts_file_to_exactly_the_nodes(names):
    hosts = [host for each in host_patterns(names) for host in (expand_hostname_range(each) if "[" in each else [each])]
    assert sorted(hosts) == sorted(names)
