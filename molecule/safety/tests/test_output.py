"""What a job's output files hold after a requeue, and when a new job uses their names."""

import pytest

USER = "student@login1"
# The first attempt waits to be requeued.
TWICE = """echo "batch ${SLURM_RESTART_COUNT:-0}"; echo "error ${SLURM_RESTART_COUNT:-0}" >&2
srun -o step.out echo "step ${SLURM_RESTART_COUNT:-0}"; srun -o task-%t.out echo "task ${SLURM_RESTART_COUNT:-0}"
[ -n "$SLURM_RESTART_COUNT" ] || { touch begun; sleep 600; }"""
FILES = "job.out job.err step.out task-0.out"


@pytest.fixture
def run(lab, request):
    """Runs a command as the user, in a folder where an earlier job has left its output."""
    user, folder = lab.host(USER), f"output/{request.node.originalname[-40:]}"
    user.check_output(f"rm -rf {folder}; mkdir -p {folder}; cd {folder}; echo former | tee {FILES}")
    user.check_output(f"touch -d '-1 hour' {folder}/*")
    yield lambda command, *values: user.check_output(f"cd {folder} && {command}", *values)
    user.run("scancel --me")


def start(run, options=""):
    return run(f"sbatch --parsable -n1 -o job.out -e job.err {options} --wrap %s", TWICE)


def finish(lab, run, job):
    def done():
        state = run(f"squeue -h -tall -j {job} -O state").strip()
        if state == "PENDING":
            lab.host("mgmt").run(f"sudo scontrol update job={job} starttime=now")
        return state == "COMPLETED"

    lab.eventually(done, 120)
    return [line for line in run(f"cat {FILES}").splitlines() if "***" not in line]  # Slurm tells of the requeue


@pytest.mark.parametrize("cause", ["requeue", "node_failure"])
def test_a_requeued_job_has_the_output_of_both_attempts(lab, run, cause, request):
    job = start(run)
    lab.eventually(lambda: "begun" in run("ls"), 120)
    node = run(f"squeue -h -j {job} -O nodelist").strip()
    if cause == "requeue":  # as Tigon does for an eviction, urgent work, a drain or a lost cloud node
        lab.admin("mgmt", f"scontrol requeue incomplete {job}")
    else:
        # Drained too, or it would be back at once, and refuse the second attempt while it still has the first.
        lab.admin("mgmt", f"for to in drain down; do scontrol update node={node} state=$to reason=test; done")
        request.addfinalizer(lambda: lab.admin("mgmt", f"scontrol update node={node} state=resume"))
    assert finish(lab, run, job) == [f"{what} {n}" for what in ("batch", "error", "step", "task") for n in (0, 1)]


def test_a_job_that_was_requeued_before_it_began_does_not_add_to_an_older_jobs_file(lab, run):
    job = start(run)
    lab.eventually(lambda: "begun" in run("ls"), 120)
    run(f"scontrol requeuehold {job}")
    lab.eventually(lambda: run(f"squeue -h -j {job} -O state").strip() != "COMPLETING", 120)
    run(f"echo former > job.out; touch -d '-1 hour' job.out; scontrol release {job}")  # as if it had never started
    assert finish(lab, run, job)[:2] == ["batch 1", "error 0"]


def test_a_job_that_asks_for_truncation_gets_it_after_a_requeue_too(lab, run):
    job = start(run, "--open-mode=truncate")
    lab.eventually(lambda: "begun" in run("ls"), 120)
    run(f"scontrol requeue {job}")
    assert finish(lab, run, job) == ["batch 1", "error 1", "step 1", "task 1"]


@pytest.mark.parametrize(
    ("submit", "expected"),
    [
        ("sbatch -W -o job.out --wrap 'echo new'", "new"),
        ("sbatch -W -J job -a 0 --export=NONE -o %x.out --wrap 'echo new'", "new"),
        ("SLURM_RESTART_COUNT=2 SLURM_OPEN_MODE=a sbatch -W -o job.out --wrap 'echo new'", "new"),  # from another job
        ("sbatch -W -o job.out --open-mode=append --wrap 'echo new'", "former\nnew"),
        ("srun -o job.out echo new", "new"),
        ("srun -o job.out --open-mode=append echo new", "former\nnew"),
    ],
)
def test_a_new_job_empties_its_file_unless_it_asks_to_append(run, submit, expected):
    run(submit)
    assert run("cat job.out") == expected


def test_a_file_that_the_user_cannot_write_is_left_alone(lab, run):
    lab.admin("login1", "echo kept > /home/student/roots; chmod 644 /home/student/roots")
    run("ln -s ~/roots link.out; sbatch -W -o link.out --wrap true || :")
    assert run("cat ~/roots; rm -f ~/roots") == "kept"
