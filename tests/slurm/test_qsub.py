"""What qsub asks of sbatch. The scenario `safety` runs such jobs."""

import runpy

import pytest


@pytest.fixture(scope="module")
def qsub(project):
    return runpy.run_path(str(project / "roles/slurm_login/files/qsub.py"))


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        ("-l walltime=3600", ["--time=60"]),
        ("-l walltime=1:02:00:00,mem=1.5gb", ["--time=1560", "--mem=1536M"]),
        ("-l nodes=2:ppn=4:gpus=1:ib # wide", ["--ntasks-per-node=4", "--gpus-per-node=1", "--constraint=ib"]),
        ("-l nodes=n1:ppn=2+n2", ["--nodes=2", "--ntasks=3", "--nodelist=n1,n2"]),
        ("-l select=2:ncpus=8:mpiprocs=4", ["--nodes=2", "--ntasks-per-node=4", "--cpus-per-task=2"]),
        ("-l pmem=500mb -r n -m ae", ["--mem-per-cpu=500M", "--no-requeue", "--mail-type=FAIL,END"]),
        ("-W depend=afterokarray:12[].head,afterany:13[2]", ["--dependency=afterok:12,afterany:13_2"]),
        ("-q long@head -a 203001021530", ["--partition=long", "--begin=2030-01-02T15:30:00"]),
        ("-o head:/tmp/ -j oe", ["--output=/tmp/%x.o%A", "--error=/tmp/%x.o%A"]),
    ],
)
def test_a_directive_means_what_it_does_in_torque(qsub, line, wanted):
    options = qsub["directives"](f"#!/bin/sh\n\n#PBS {line}\ntrue\n", "#PBS")
    assert set(wanted) <= set(qsub["translate"](options, {}))


def test_the_command_line_wins_resource_by_resource(qsub):
    options = [*qsub["directives"]("#PBS -N a -l walltime=60,mem=1gb\n", "#PBS"), ("-N", "b"), ("-l", "mem=2gb")]
    assert {"--job-name=b", "--time=1", "--mem=2048M"} <= set(qsub["translate"](options, {}))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("-l walltime=soon", "not a time"),
        ("-l nodes=2:ppn=x", "ppn=x is not a number"),
        ("-Z", "line 1"),
        ("-j x", "-j x"),
    ],
)
def test_bad_input_is_named_and_submits_nothing(qsub, tmp_path, capsys, line, words):
    (script := tmp_path / "job").write_text(f"#PBS {line}\ntrue\n")
    assert qsub["main"]([str(script)]) == 2
    assert words in capsys.readouterr().err
