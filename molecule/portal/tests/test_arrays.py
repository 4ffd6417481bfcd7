"""Arrays and heterogeneous jobs: a row has Slurm's name, and End ends what the row says."""

import pytest

USER = "researcher@login1"


def queue(lab, state):
    return sorted(lab.admin("mgmt", f"squeue -h --array -t {state} -o %i").split())


def rows(page):
    page.goto("/")
    return page.locator("#jobs tr td:first-child").all_inner_texts()


def open_row(page, name=None, state=None):
    """The page that it leads to stays as it was loaded."""
    page.route("**/live.js", lambda route: route.abort())
    page.goto("/")
    row = page.locator("#jobs tr", has=page.get_by_role("cell", name=name or state, exact=True))
    with page.expect_navigation():
        row.get_by_role("link").click()


def end(page):
    page.get_by_text("End…").click()
    with page.expect_navigation():
        page.locator("button.danger").click()


def array(lab, tasks, running):
    job = lab.submit(USER, f"--array={tasks} --mem=100M -o /dev/null", "sleep 3600")
    lab.eventually(lambda: len(queue(lab, "running")) == running)
    return job


def test_end_on_the_waiting_row_spares_the_running_tasks_even_one_that_started_since(lab, portal):
    job, page = array(lab, "1-6%2", 2), portal.visit("researcher")
    shown = rows(page)
    open_row(page, state="Pending")
    lab.admin("mgmt", f"scancel {job}_1")
    lab.eventually(lambda: f"{job}_3" in queue(lab, "running"))
    end(page)
    assert (queue(lab, "running"), queue(lab, "pending")) == ([f"{job}_2", f"{job}_3"], [])
    assert [name.strip() for name in shown] == [f"{job}_1", f"{job}_2", f"{job}_[3-6%2]"]


def test_the_task_that_has_the_arrays_own_number_ends_alone(lab, portal):
    job, page = array(lab, "1-3%2", 2), portal.visit("researcher")
    open_row(page, state="Pending")
    lab.admin("mgmt", f"scontrol update job={job} ArrayTaskThrottle=3")
    lab.eventually(lambda: len(queue(lab, "running")) == 3)
    end(page)
    assert len(queue(lab, "running")) == 3
    assert "no longer waiting" in page.get_by_role("alert").inner_text()
    open_row(page, f"{job}_3")
    end(page)
    assert queue(lab, "running") == [f"{job}_1", f"{job}_2"]


def test_the_waiting_row_still_ends_its_last_task_once_slurm_has_renamed_it(lab, portal):
    job, page = array(lab, "1-3%1", 1), portal.visit("researcher")
    open_row(page, state="Pending")
    lab.admin("mgmt", f"scontrol update job={job} ArrayTaskThrottle=2")
    lab.eventually(lambda: len(queue(lab, "running")) == 2)
    end(page)
    assert (queue(lab, "running"), queue(lab, "pending")) == ([f"{job}_1", f"{job}_2"], [])


@pytest.mark.parametrize("tasks", ["1-99:7", ",".join(str(n * n) for n in range(1, 31))], ids=["steps", "long"])
def test_a_task_with_a_row_of_its_own_is_not_among_the_waiting_ones(lab, portal, tasks):
    job, page = array(lab, f"{tasks}%1", 1), portal.visit("researcher")
    lab.admin("mgmt", f"scontrol requeuehold {job}_1")
    lab.eventually(lambda: len(queue(lab, "running")) == 1 and not queue(lab, "completing"))
    running = queue(lab, "running")
    (waiting,) = (name.strip() for name in rows(page) if "[" in name)
    open_row(page, waiting)
    end(page)
    assert (queue(lab, "running"), queue(lab, "pending")) == (running, [f"{job}_1"])


def test_a_heterogeneous_jobs_components_end_as_their_pages_say(lab, portal):
    parts = " : ".join(["-n1 --mem=100M"] * 2)
    job, page = lab.submit(USER, f"--hold -o /dev/null {parts}", "sleep 3600"), portal.visit("researcher")
    names = [f"{job}+{index}" for index in range(2)]
    assert [name.strip() for name in rows(page)] == names
    assert "end only together" in portal.post(page, f"/jobs/{job}+1/end").text()
    lab.admin("mgmt", f"scontrol release {job}")
    lab.eventually(lambda: queue(lab, "running") == names)
    open_row(page, names[1])
    end(page)
    assert queue(lab, "running") == names[:1]
    open_row(page, names[0])
    assert f"End all of job {job}" in page.content()
    end(page)
    assert queue(lab, "running") == []
