"""`tigon realtime`. The libraries for logs are an extra, and slow to load, so each command imports its own."""

import json
import time
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from tigon.base.errors import Failed
from tigon.base.problems import BadInput, some
from tigon.base.units import parse_size
from tigon.estimate import words
from tigon.inventory import offline
from tigon.inventory.asking import ask_controllers
from tigon.lab.stand_in import lab_for_run

from .job_log import JobLog, listed, progress_bar, require_libraries
from .options import AsJson, Inventories, VaultFile, print_json, print_table

app = typer.Typer(no_args_is_help=True, help="Urgent jobs: what each policy would cost, and what it has cost.")

_MOST = 2**20
_MOST_REQUESTS = 100
Log = Annotated[
    str | None,
    typer.Argument(
        metavar="[LOG]", help="sacct's output or SWF, or - for standard input. Unless given, the cluster's."
    ),
]
Requests = Annotated[str | None, typer.Option(metavar="N,N,...", help="Sizes in nodes. Unless given, powers of two.")]
Total = Annotated[int | None, typer.Option(min=1, max=_MOST, metavar="N", help="The machine's nodes.")]
Cores = Annotated[int | None, typer.Option(min=1, max=_MOST, metavar="N", help="For a log that counts processors.")]
Partition = Annotated[str | None, typer.Option(metavar="NAME,...", help="Only the jobs of these.")]
Columns = Annotated[str | None, typer.Option(metavar="A,B,...|FILE", help="The columns of a log with no header.")]
Order = Annotated[Literal["dmy", "mdy"] | None, typer.Option(help="For dates such as 01/02/2030.")]
Days = Annotated[int, typer.Option(min=1, max=3650, help="How far back to look in the cluster.")]


def _requests(text: str | None) -> list[int]:
    items = listed(text)
    for item in items:
        # 1,024 would be two requests.
        if not (item.isascii() and item.isdigit() and item[0] != "0" and int(item[:9]) <= _MOST):
            raise BadInput(f"--request: {item[:20]!r} is not a number of nodes from 1 to {_MOST}. Write 1,64,512.")
    if len(items) > _MOST_REQUESTS:
        raise BadInput(f"--request takes up to {_MOST_REQUESTS} sizes.")
    return list(map(int, items))


def _memory(text: str) -> int:
    try:
        mib = parse_size(text)
    except ValueError as error:
        raise BadInput(f"--node-memory: {error}") from None
    if mib < 1024 and (text.strip().isdigit() or not mib):
        raise BadInput(f"--node-memory {text} is {mib} MiB. Give its unit, as in 96GiB.")
    return mib


@app.command()
def estimate(
    log: Log = None,
    request: Requests = None,
    total_nodes: Total = None,
    samples: Annotated[int, typer.Option(min=1, max=100_000, help="How many random times to try.")] = 300,
    seed: Annotated[int, typer.Option(min=0, help="For those times.")] = 0,
    at: Annotated[list[str] | None, typer.Option(metavar="TIME", help="A time to try instead. Repeatable.")] = None,
    partition: Partition = None,
    node_memory: Annotated[str | None, typer.Option(metavar="SIZE", help="Of one node, as in 96GiB.")] = None,
    memory: Annotated[Literal["used", "allocated"], typer.Option(help="What a paused job keeps.")] = "used",
    cores_per_node: Cores = None,
    columns: Columns = None,
    date_order: Order = None,
    days: Days = 90,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", dir_okay=False, help="Draw a page.")] = None,
    inventory: Inventories = None,
    as_json: AsJson = False,
    vault_password_file: VaultFile = None,
) -> None:
    """Show what draining, cancelling and pausing would have cost, for each size of request."""
    require_libraries()
    from tigon.estimate.history import Setting
    from tigon.estimate.policies import Question, estimate

    if report and (not report.parent.is_dir() or (log and report.resolve() == Path(log).resolve())):
        raise BadInput(
            f"--report: {report} " + ("is the log itself." if report.parent.is_dir() else "is in no folder.")
        )
    source = JobLog(
        log, inventory, vault_password_file, days, partition, columns, date_order, total_nodes, cores_per_node
    )
    machine = source.machine()
    mib = Setting(_memory(node_memory), "--node-memory") if node_memory else machine.get("memory")
    question = Question(_requests(request), samples, seed, at or (), mib, memory)
    with progress_bar() as bar:
        history = source.read(machine, bar, for_prediction=False)
        task = bar.add_task("Sampling", total=len(question.at) or samples)
        with source.blamed():
            made = estimate(history, question, lambda: bar.advance(task))
    if report:
        from tigon.estimate.page import page

        report.write_text(page(made, Path(source.name).name), errors="replace", encoding="utf-8")
    if as_json:
        return print_json(made)
    print(*words.basis(made), "", sep="\n")
    print_table(words.TITLE, words.HEADINGS, words.table(made))
    return print(*words.caveats(made), made["recommendation"], sep="\n")


@app.command()
def predict(
    log: Log = None,
    request: Requests = None,
    total_nodes: Total = None,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="In place of the log's last moment.")] = None,
    partition: Partition = None,
    cores_per_node: Cores = None,
    columns: Columns = None,
    date_order: Order = None,
    days: Days = 90,
    inventory: Inventories = None,
    as_json: AsJson = False,
    vault_password_file: VaultFile = None,
) -> None:
    """Say how long a request would wait now under draining, with a range."""
    require_libraries()
    from tigon.estimate import predict as prediction
    from tigon.estimate.runtimes import METHODS

    source = JobLog(
        log, inventory, vault_password_file, days, partition, columns, date_order, total_nodes, cores_per_node
    )
    requests, machine = _requests(request), source.machine()
    with progress_bar() as bar:
        history = source.read(machine, bar, for_prediction=True)
        task = bar.add_task("Learning", total=prediction.STEPS)
        with source.blamed():
            made = prediction.predict(history, requests, at, lambda: bar.advance(task))
    if as_json:
        return print_json(made)
    print(*words.reading(made), "", sep="\n")
    rows: list[list[object]] = [
        [f"{row['nodes']:,}", *(words.number(row["wait_hours"][key]) for key in ("likely", "low", "high"))]
        for row in made["rows"]
    ]
    print_table(f"Hours to wait at {made['at']}", ["Nodes", "Likely", "From (10%)", "To (90%)"], rows)
    judged = made["judged"]
    errors = (judged["run_time_error_hours"], judged["wait_error_hours"])
    rows = [[said, *(words.number(each[name]) for each in errors)] for name, said in METHODS.items()]
    print_table(f"Mean error from {judged['from']} on", ["By", "Of run times, h", "Of waits, h"], rows)
    if judged["range_held"] is not None:
        print(f"Such a range held {judged['range_held']:.0%} of later waits.")
    why = "it beats both others" if made["method"] == "model" else "the model does not beat both others"
    return print(f"In use: {METHODS[made['method']]}, since {why}.")


@app.command()
def report(
    days: Days = 30, inventory: Inventories = None, as_json: AsJson = False, vault_password_file: VaultFile = None
) -> None:
    """Show each real-time job's wait, and what it cost other jobs."""
    lab_for_run(source := offline.load(inventory or [], vault_password_file))
    command = ["tigon-realtime", "report", f"--since={time.time() - days * 86400:.0f}"]
    answer = min(ask_controllers(offline.sources(inventory or []), vault_password_file, command).values())
    if answer.status == 127:
        do = "Run site.yml." if source.cluster.site.realtime else "Declare cluster_realtime, and run site.yml."
        raise Failed(f"This cluster has no real-time jobs. {do}")
    if answer.status:
        raise Failed(answer.words)
    made = json.loads(answer.words)
    if as_json:
        return print_json(made)
    if not made["jobs"]:
        return print(f"There has been no real-time job in {days} days.")
    headings = ["Job", "User", "Submitted", "Nodes", "By", "Wait, s", "Lost", "Paused", "Idle", "Other jobs"]
    print_table("Real-time jobs, and their cost in node-hours", headings, [_line(job) for job in made["jobs"]])
    totals = made["totals"]
    costs = ", ".join(f"{words.number(totals[f'{kind}_node_hours'])} {kind}" for kind in ("lost", "paused", "idle"))
    waits = ", ".join(f"{kind} {words.number(totals[f'{kind}_wait_seconds'])} s" for kind in ("median", "longest"))
    return print(f"{totals['started']} started in {days} days. Waits: {waits}. Node-hours: {costs}.")


def _line(job: dict[str, Any]) -> list[object]:
    fates: dict[str, list[str]] = {}
    for victim in job["victims"]:
        fates.setdefault(victim["fate"], []).append(victim["job"])
    return [
        job["job"],
        job["user"],
        time.strftime("%Y-%m-%d %H:%M", time.localtime(job["asked"])),
        job["size"],
        "Slurm" if job["fallback"] else job["policy"],
        f"{job['wait_seconds']:.0f}" if job["started"] else "gave up" if job["ended"] else "waits",
        *(words.number(job[f"{kind}_node_hours"]) for kind in ("lost", "paused", "idle")),
        "; ".join(f"{fate} {some(jobs)}" for fate, jobs in fates.items()),
    ]
