"""What a database that outlived the controller knows of a backup's jobs, and keeping that through a restore."""

from collections.abc import Iterable, Sequence

from tigon.base.programs import attempt

from .snapshot import DATABASE, RECORDS_KEPT, ask, has_accounting, tables

_KEPT, _KEPT_STEPS = f"{RECORDS_KEPT}.jobs", f"{RECORDS_KEPT}.steps"
_NO_TASK, _PENDING, _NODE_FAIL = 0xFFFFFFFE, 0, 7
_COLUMNS = "id_job, id_array_job, id_array_task, COALESCE(NULLIF(array_task_str, ''), '-'), state, time_start, time_end"


def _table(cluster: str, name: str) -> str:
    return f"{DATABASE}.`{cluster}_{name}_table`"


def sort(rows: Iterable[Sequence[str]], since: int) -> dict[str, list[str]]:
    """By squeue's names: the jobs that have started or ended since, that still wait, and that run as they did."""
    found: dict[str, list[str]] = {"ran": [], "waiting": [], "running": []}
    for job, array, task, mask, *numbers in rows:
        if mask.startswith("0x"):  # one row for an array's tasks that have not started
            names = [f"{array}_{index}" for index, bit in enumerate(f"{int(mask, 16):b}"[::-1]) if bit == "1"]
        else:
            names = [f"{array}_{task}" if int(array) and int(task) != _NO_TASK else job]
        state, start, end = map(int, numbers)
        if max(start, end) >= since or (state != _PENDING and not start):  # as a hold leaves it
            found["ran"] += names
        if not end and 0 < start <= since:
            found["running"] += names
        if not end and not start and state == _PENDING:
            found["waiting"] += names
    return found


def history(cluster: str, since: int) -> dict[str, list[str]] | None:
    """None unless the database has been recording since then. Tables that are younger were made or loaded anew."""
    if not attempt(["systemctl", "is-active", "slurmdbd"])[0] or not has_accounting():
        return None
    made = ask(
        "SELECT UNIX_TIMESTAMP(create_time) FROM information_schema.tables "
        f"WHERE table_schema = '{DATABASE}' AND table_name = '{cluster}_job_table'"
    )
    if not made or not made[0].isdigit() or int(made[0]) > since:
        return None
    lately = f"FROM {_table(cluster, 'job')} WHERE time_end = 0 OR time_end >= {since:d}"
    # If it has been away, and has heard nothing since, the controller was lost with the records that it kept for it.
    started = attempt(["systemctl", "show", "--timestamp=unix", "--value", "-pActiveEnterTimestamp", "slurmdbd"])[1]
    if int(started.strip("@\n") or 0) > max(since, int(ask(f"SELECT COALESCE(MAX(mod_time), 0) {lately}")[0])):
        return None
    words = ask(f"SELECT {_COLUMNS} {lately}")
    return sort((words[at : at + 7] for at in range(0, len(words), 7)), since)


def keep(cluster: str, since: int) -> None:
    """The restored controller will write its old view of these jobs over their records."""
    if f"{cluster}_job_table" in tables():
        jobs, steps = _table(cluster, "job"), _table(cluster, "step")
        ask(f"""
            CREATE DATABASE IF NOT EXISTS {RECORDS_KEPT};
            CREATE TABLE IF NOT EXISTS {_KEPT} LIKE {jobs}; CREATE TABLE IF NOT EXISTS {_KEPT_STEPS} LIKE {steps};
            INSERT IGNORE INTO {_KEPT} SELECT * FROM {jobs}
                WHERE time_submit <= {since:d} AND time_start > 0 AND GREATEST(time_start, time_end) >= {since:d};
            INSERT IGNORE INTO {_KEPT_STEPS} SELECT s.* FROM {steps} s JOIN {_KEPT} USING (job_db_inx)
                WHERE s.time_end > 0
        """)


def mend(cluster: str) -> bool:
    """Each record that was written over comes back. Says whether any had been kept.

    That of a job which now waits again becomes an earlier attempt, as after a requeue. Slurm tells a job's attempts
    apart by their time of submission.
    """
    if not ask(f"SHOW DATABASES LIKE '{RECORDS_KEPT}'"):
        return False
    jobs = _table(cluster, "job")
    steps = "".join(
        f"UPDATE {_table(cluster, name)} s JOIN moved m USING (job_db_inx) SET s.job_db_inx = m.place; "
        for name in ("step", "suspend")
    )
    ask(f"""
        USE {RECORDS_KEPT}; START TRANSACTION;
        DELETE k FROM {_KEPT} k LEFT JOIN {jobs} j USING (job_db_inx) WHERE j.job_db_inx IS NULL
            OR (j.time_start = k.time_start AND (k.time_end = 0 OR (j.time_end = k.time_end AND j.state = k.state)));
        UPDATE {_KEPT} SET time_end = UNIX_TIMESTAMP(), state = {_NODE_FAIL} WHERE time_end = 0;
        SET @last = (SELECT MAX(job_db_inx) FROM {jobs}), @from = (SELECT MIN(time_start) FROM {_KEPT});
        CREATE TEMPORARY TABLE moved AS SELECT job_db_inx, @last + ROW_NUMBER() OVER (ORDER BY job_db_inx) AS place,
            (SELECT MIN(time_submit) - 1 FROM {jobs} e WHERE e.id_job = k.id_job
                AND e.time_submit BETWEEN k.time_submit - 60 AND k.time_submit) AS submitted
            FROM {_KEPT} k JOIN {jobs} j USING (job_db_inx) WHERE j.time_start <> k.time_start;
        UPDATE {jobs} j JOIN moved USING (job_db_inx) SET j.time_end = 0, j.state = {_PENDING}, j.exit_code = 0
            WHERE j.time_start = 0;
        REPLACE INTO {_table(cluster, "step")} SELECT s.* FROM {_KEPT_STEPS} s JOIN {_KEPT} USING (job_db_inx);
        {steps}
        UPDATE {_KEPT} k JOIN moved m USING (job_db_inx) SET k.job_db_inx = m.place, k.time_submit = m.submitted;
        REPLACE INTO {jobs} SELECT * FROM {_KEPT};
        UPDATE {_table(cluster, "last_ran")} SET hourly_rollup = LEAST(hourly_rollup, @from),
            daily_rollup = LEAST(daily_rollup, @from), monthly_rollup = LEAST(monthly_rollup, @from)
            WHERE @from IS NOT NULL;
        DELETE FROM {_KEPT}; COMMIT; DROP DATABASE {RECORDS_KEPT}
    """)
    return True
