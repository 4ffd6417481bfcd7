"""From sacct's rows, as strings, to jobs."""

import polars as pl
from polars import col

from tigon.base.problems import BadInput

from . import columns, nodes, values
from .jobs import RUNNING, Batch, Log

FIELDS = {"id", "cluster", "name", "partition", "state", "start", "end", "elapsed", "nodes", "cpus", "nodelist", "tres"}
FIELDS |= {"loose_id", "asked_nodes", "asked_tres"}
MEMORY_FIELDS = {"tasks", "memory", "rss"}
HISTORY_FIELDS = {"user", "submit", "limit", "limit_seconds"}
_NO = pl.lit(False)
_ALL = FIELDS | MEMORY_FIELDS | HISTORY_FIELDS
_MOST_NODES = 2**20


def _headings(table: pl.DataFrame) -> list[str]:
    """What stands for Start in the further headers of exports that were joined."""
    worded = table.filter((col("start") > ":") & ~col("start").is_in(["Unknown", "None"])).head(1000)
    headers = [row for row in worded.unique().iter_rows(named=True) if columns.is_header([*filter(None, row.values())])]
    if not all(columns.heads(field, name or "") for row in headers for field, name in row.items()):
        raise BadInput("it joins exports whose columns differ. Export them all with one --format.")
    return [row["start"] for row in headers]


def _node_count(table: pl.DataFrame, known: pl.Series | None = None) -> pl.Series:
    found = values.count(table["nodes"]) if known is None else known.fill_null(values.count(table["nodes"]))
    if not found.null_count():
        return found
    unknown = found.is_null().arg_true()
    lists = table["nodelist"].gather(unknown)
    listed = nodes.expand(lists.set(lists.str.contains(r"[ +]").fill_null(False), None)).group_by("row").len()
    return found.scatter(unknown.gather(listed["row"]), listed["len"].cast(pl.Int32))


class Rows:
    def __init__(self, clock: values.Clock, log: Log, cores: int | None) -> None:
        self.clock, self.log, self.cores, self._clusters = clock, log, cores, set[str]()
        self._floats: bool | None = None  # whether pandas has made 12.0 of each job's id

    def batch(self, table: pl.DataFrame) -> Batch:
        has = set(table.columns)
        again = col("start").is_in(_headings(table)).fill_null(False)
        self._heed(table)
        kept = table.select(pl.any_horizontal(pl.all().is_not_null()) & ~again).to_series()
        table = table if kept.all() else table.filter(kept)
        table = table.with_columns(pl.lit(None, pl.String).alias(name) for name in _ALL - has)
        table = table.with_columns(id="loose_id") if "loose_id" in has else table
        if self._floats is None and len(table):
            self._floats = bool(table["id"].str.ends_with(".0").fill_null(False).all())
        table = table.with_columns(col("id").str.strip_suffix(".0")) if self._floats else table

        # A step whose id was cut short, or left out, is known by its name or by having no partition.
        cut = col("id").str.ends_with("+").fill_null(True)
        bare = col("partition").is_null() & col("partition").is_not_null().any()
        table = table.with_columns(dot=col("id").str.find(".", literal=True))
        is_step = col("dot").is_not_null()
        is_step |= bare & is_step.any()  # a spreadsheet has made 12 of 12.0
        is_step |= cut & (col("name").is_in(["batch", "extern", "interactive"]).fill_null(False) | bare)
        job = col("id").str.slice(0, col("dot"))
        key = pl.when(~job.str.ends_with("+")).then(
            job.hash() ^ col("cluster").hash(1) if "cluster" in has else job.hash()
        )
        table = table.with_columns(step=is_step, key=key)
        steps = table.select("key", "start", "rss", "tasks", "nodes", "nodelist").filter(table["step"])
        used = steps.select("key", "start", used=self._footprint(steps)).drop_nulls(["key", "used"])
        jobs, used = self._by_run(self._jobs(table.filter(~col("step")), has), used)
        return Batch(jobs, used.drop("start"), len(steps), "id" in has)

    def _heed(self, table: pl.DataFrame) -> None:
        if "rss" in table.columns and "tasks" not in table.columns:
            self.log.notes.add("The log has no NTasks, so each step counts with the memory of one task on each node.")
        if "cluster" in table.columns:
            self._clusters.update(name for name in table["cluster"].drop_nulls().unique() if name.lower() != "cluster")
        if len(self._clusters) > 1:
            self.log.notes.add("The log has jobs of several clusters, which count as one. See sacct's --clusters.")

    def _by_run(self, jobs: pl.DataFrame, used: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """A job that was requeued has a row for each run, and each step belongs to the last that began before it."""
        if not len(used) or jobs["key"].n_unique() == len(jobs):
            return jobs, used
        runs = jobs.filter(col("key").is_duplicated()).select("key", "start", run="start").sort("start")
        theirs = used.join(runs, on="key", how="semi")
        theirs = theirs.with_columns(start=self.clock.column(theirs["start"])).drop_nulls().sort("start")
        theirs = theirs.join_asof(runs, on="start", by="key", check_sortedness=False)
        most = theirs.group_by("key", start="run").agg(most=col("used").max())
        jobs = jobs.join(most, on=["key", "start"], how="left", maintain_order="left")
        return jobs.with_columns(used=pl.max_horizontal("used", "most")), used.join(runs, on="key", how="anti")

    @staticmethod
    def _footprint(table: pl.DataFrame) -> pl.Series:
        if table["rss"].null_count() == len(table):
            return table["rss"].cast(pl.Float32)
        per_node = (values.count(table["tasks"]) / _node_count(table)).fill_null(1)
        found = values.amount(table["rss"]) / 2**20 * per_node
        return found.set((found == 0).fill_null(False), None).cast(pl.Float32)

    def _jobs(self, table: pl.DataFrame, has: set[str]) -> pl.DataFrame:
        if not self.clock.order and table["start"].head(1000).str.contains(r"^\d\d?[/-]").any():
            self.clock.learn(pl.concat([table[name] for name in ("start", "end", "submit")]))
        tres, wish = values.tres(table["tres"]), values.tres(table["asked_tres"])
        cpus = tres["cpus"].fill_null(values.count(table["cpus"])).fill_null(wish["cpus"])
        # What was asked for may be only the least that would do.
        size = _node_count(table, tres["nodes"]).fill_null(wish["nodes"]).fill_null(values.count(table["asked_nodes"]))
        size = size.fill_null((cpus / self.cores).ceil().cast(pl.Int32)) if self.cores else size
        asked = table["memory"].str.strip_chars_end("?")
        typed = table.select(
            "key",
            "user",
            "partition",
            start=self.clock.column(table["start"]),
            end=self.clock.column(table["end"]),
            submit=self.clock.column(table["submit"]),
            nodes=size,
            cpus=cpus,
            nodelist=pl.when(~col("nodelist").str.ends_with("+") & ~col("nodelist").str.contains(" ")).then("nodelist"),
            used=self._footprint(table),
            limit=values.each(table["limit"], lambda text: values.span(text, 60) or None, pl.Int32).fill_null(
                values.each(table["limit_seconds"], lambda text: values.span(text, 1) or None, pl.Int32)
            ),
            granted=tres["mib"].fill_null(wish["mib"]),
            asked=values.amount(asked.str.strip_chars_end("nc"), 2**20) / 2**20,
            per=asked.str.slice(-1),
            state=values.each(table["state"], lambda text: text[:4].upper(), pl.String),
            raw_start="start",
            raw_end="end",
            raw_elapsed="elapsed",
        )
        # Local time goes back once a year, so a job may seem to end before it starts.
        lacking = typed.select(pl.when((col("end") < col("start")).fill_null(True)).then("raw_elapsed")).to_series()
        typed = typed.with_columns(elapsed=values.each(lacking, lambda text: values.span(text, 1), pl.Int64))

        def absent(name: str) -> pl.Expr:
            unread = pl.when(col(name).is_null()).then(f"raw_{name}")
            return unread.str.to_lowercase().is_in(values.NO_TIME).fill_null(True) if typed[name].null_count() else _NO

        unstated = col("state").is_null() & absent("end") & ("end" in has)
        running = col("end").is_null() & (col("state").is_in(["RUNN", "SUSP"]).fill_null(False) | unstated)
        ran_until = (col("start") + col("elapsed")).fill_null(col("end"))
        typed = typed.with_columns(end=pl.when(running).then(RUNNING).otherwise(ran_until), seen=ran_until)
        sized = bool(has & {"nodes", "cpus", "nodelist", "tres", "asked_nodes", "asked_tres"})
        cause = (
            pl.when((col("state") == "PEND") | (col("start").is_null() & absent("start")))
            .then(pl.lit("never started"))
            .when(col("start").is_null() | (col("end").is_null() & ~absent("end")))
            .then(pl.lit("unreadable time"))
            .when(col("end").is_null())
            .then(pl.lit("no end time"))
            .when(col("end") < col("start"))
            .then(pl.lit("ends before it starts"))
            .when(col("end") == col("start"))
            .then(pl.lit("no run time"))
            .when(sized & pl.all_horizontal(col("nodes", "cpus", "nodelist").is_null()) | (col("nodes") > _MOST_NODES))
            .then(pl.lit("no size"))
        )
        typed = typed.with_columns(cause=cause)
        self.log.skipped.update(dict(typed["cause"].drop_nulls().value_counts().iter_rows()))
        count = col("nodes").fill_null(1)
        per = {"n": pl.lit(1), "c": col("cpus") / count}
        asked_here = col("asked") * pl.coalesce(*(pl.when(col("per") == k).then(v) for k, v in per.items()), 1 / count)
        unknowable = (col("per") == "c") & col("cpus").is_null()
        given = pl.coalesce(col("granted") / count, pl.when(~unknowable).then(asked_here))
        return typed.filter(col("cause").is_null()).with_columns(given=pl.when(given > 0).then(given))
