"""Scripts as users bring them from a Torque cluster."""

import time

import pytest

USER = "visitor@login1"


@pytest.fixture
def run(lab):
    user = lab.host(USER)
    user.check_output("rm -rf 'my work'; mkdir 'my work'")
    yield lambda command, *values: user.check_output(f"cd 'my work' && {command}", *values)
    user.run("scancel --me")


def finished(lab, run, submit, script):
    job = run(f"echo %s > job.pbs && {submit} job.pbs", script)
    lab.eventually(lambda: not run(f"squeue -h -j {job}"), 120)
    return job


@pytest.mark.parametrize("submit", ["qsub", "sbatch --parsable"])
def test_a_parallel_job_has_torques_variables(lab, run, submit):
    script = """#!/bin/bash
#PBS -N solve
#PBS -l nodes=2:ppn=2
#PBS -l walltime=00:10:00
#PBS -j oe
#PBS -o solve.log
cd; cd "$PBS_O_WORKDIR"
echo "$PWD|$PBS_JOBID|$PBS_JOBNAME|$PBS_NP|$PBS_WALLTIME|$PBS_ARRAYID"
echo $(cat $PBS_NODEFILE) >&2
echo $(mpirun -np $PBS_NP -machinefile $PBS_NODEFILE --bind-to none hostname -s | sort)
"""
    job = finished(lab, run, submit, script)
    assert run("cat solve.log").splitlines() == [
        f"/home/visitor/my work|{job}|solve|4|600|",
        *["rc1 rc1 rc2 rc2"] * 2,
    ]


@pytest.mark.parametrize(
    ("submit", "line", "name"),
    [("qsub", "", "sweep.o{}"), ("qsub", "#PBS -o log", "log"), ("sbatch --parsable", "#PBS -o log", "log")],
)
def test_each_task_of_an_array_has_its_own_file(lab, run, submit, line, name):
    job = finished(lab, run, submit, f"#!/bin/sh\n#PBS -N sweep\n#PBS -t 1-2\n{line}\necho $PBS_ARRAYID $PBS_JOBID\n")
    assert [run(f"cat {name.format(job)}-{task}") for task in (1, 2)] == [f"1 {job}[1]", f"2 {job}[2]"]


def test_variables_and_arguments_reach_a_script_that_names_no_shell(lab, run):
    script = '#PBS -V\n#PBS -v ONE=1,TWO="a b"\necho "$ONE|$TWO|$THREE|$OWN|$1"; echo oops >&2\n'
    job = finished(lab, run, "OWN=mine qsub -v 'THREE=\"x,$(y)\"' -F first", script)
    assert run(f"cat job.pbs.o{job} job.pbs.e{job}") == "1|a b|x,$(y)|mine|first\noops"


def test_other_jobs_have_none_of_the_variables_even_if_a_torque_job_submits_them(lab, run):
    plain = "sbatch -Q -o plain.out --wrap 'env | grep -c ^PBS_; touch done'"
    run("echo %s | qsub", plain)
    lab.eventually(lambda: "done" in run("ls").split(), 120)
    assert run("cat plain.out") == "0"


def test_qstat_shows_the_time_that_a_job_has_run_and_qdel_ends_a_whole_array(lab, run):
    began = time.monotonic()
    job = run("echo %s > job.pbs; qsub job.pbs", "#!/bin/sh\n#PBS -t 1-6%2\n#PBS -l walltime=1800\nsleep 600\n")
    lab.eventually(lambda: run(f"squeue -h -tR -j {job}_1 -O timeused").strip() > "0:01", 120)
    *_, used, state, _ = run(f"qstat '{job}[1]'").split()
    assert state == "R"
    assert (
        2
        <= sum(int(part) * unit for part, unit in zip(used.split(":"), (3600, 60, 1), strict=True))
        <= time.monotonic() - began + 1
    )
    assert "00:30:00" in run("qstat -u visitor -r")
    run(f"qdel '{job}[]'")
    lab.eventually(lambda: not run(f"squeue -h -j {job}"), 60)
