import bz2
import csv
import gzip
import io
import json
import lzma
from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tigon.base.nodelist import fold
from tigon.base.problems import BadInput
from tigon.estimate.logs import nodes, stream, tables

HEADER = "JobID|JobName|Partition|State|Start|End|NNodes|NTasks|NodeList|MaxRSS"
ROWS = """\
11|mesh|cpu|COMPLETED|2030-01-13T08:00:00|2030-01-13T12:00:00|2||n[01-02]|
11.batch|batch||COMPLETED|2030-01-13T08:00:00|2030-01-13T12:00:00|1|1|n01|2048K
11.0|solve||COMPLETED|2030-01-13T08:00:05|2030-01-13T11:00:00|2|8|n[01-02]|1.50G
12|fold|gpu|FAILED|2030-01-13T09:00:00|2030-01-14T01:00:00|1||g1|
"""
LOG = f"{HEADER}\n{ROWS}"
CELLS = [line.split("|") for line in LOG.splitlines()]
EIGHT = int(datetime(2030, 1, 13, 8, tzinfo=UTC).timestamp())
JOBS = [(EIGHT, EIGHT + 4 * 3600, 2, "n[01-02]", 6144.0), (EIGHT + 3600, EIGHT + 17 * 3600, 1, "g1", None)]


def jobs(history):
    return history.jobs.select("start", "end", "nodes", "nodelist", "used").sort("start").rows()


def saved(cells, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(cells)
    return text.getvalue()


def fixed(rows):
    return "".join(f"{row[0]:<12} " + "".join(f"{cell:>19} " for cell in row[1:]) + "\n" for row in rows)


def dated(form):
    def cell(text):
        return datetime.fromisoformat(text).replace(tzinfo=UTC).strftime(form) if text.startswith("2030") else text

    return saved([map(cell, row) for row in CELLS])


FORMS = {
    "parsable2": LOG,
    "parsable": LOG.replace("\n", "|\n"),
    "fixed width": fixed([CELLS[0], ["-" * 12, *["-" * 19] * 9], *CELLS[1:]]),
    "csv": saved(CELLS),
    "quoted semicolons": saved(CELLS, delimiter=";", quoting=csv.QUOTE_ALL).replace("1.50G", "1,50G"),
    "tabs": saved(CELLS, delimiter="\t"),
    "an index column": saved([[index or "", *row] for index, row in enumerate(CELLS)]),
    "titles and blanks": "Jobs of January\n\n" + LOG.replace("\n", "\n\n") + "|||||||||\n",
    "other case": HEADER.upper() + "\n" + ROWS,
    "padded": LOG.replace("|", " | "),
    "bom and crlf": b"\xef\xbb\xbf" + LOG.replace("\n", "\r\n").encode(),
    "cr": LOG.replace("\n", "\r"),
    "utf-16": LOG.encode("utf-16"),
    "latin-1": LOG.replace("mesh", "mësh").encode("latin-1"),
    "gzip": gzip.compress(LOG.encode()),
    "bzip2": bz2.compress(LOG.encode()),
    "gzip of utf-16 with crlf": gzip.compress(LOG.replace("\n", "\r\n").encode("utf-16")),
    "xz": lzma.compress(LOG.encode()),
    "no last line end": LOG.rstrip(),
    "sorted otherwise": HEADER + "\n" + "\n".join(reversed(ROWS.splitlines())),
    "exports that overlap": LOG.replace("FAILED", "RUNNING").replace("2030-01-14T01:00:00", "Unknown") + LOG,
    "a bar in a name": LOG.replace("mesh", "x|y"),
    "a line break in a name": LOG.replace("mesh", "x\ny|z"),
    "a step that a spreadsheet has made a number": LOG.replace("11.0|", "11|"),
    "american dates": dated("%m/%d/%Y %I:%M:%S %p"),
    "european dates": dated("%d.%m.%y %H:%M:%S"),
    "zones": dated("%Y-%m-%d %H:%M:%S+00:00"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("chunk", [stream.CHUNK, 440])
def test_every_form_of_a_log_reads_alike(history, monkeypatch, form, chunk):
    monkeypatch.setattr(stream, "CHUNK", chunk * (2 if "utf-16" in form or form == "fixed width" else 1))
    assert jobs(history(FORMS[form])) == JOBS


@pytest.mark.parametrize("text", [ROWS, ROWS.replace("\n", "|\n"), saved(CELLS[1:]), fixed(CELLS[1:])])
def test_a_log_with_no_header_takes_its_columns_by_name(history, text):
    assert jobs(history(text, columns=CELLS[0])) == JOBS
    with pytest.raises(BadInput, match="--columns"):
        history(text)
    with pytest.raises(BadInput, match="--columns names 9"):
        history(text, columns=CELLS[0][:-1])


@pytest.mark.parametrize("wrapped", [False, True])
def test_json_of_old_and_new_versions_reads_as_text_does(history, wrapped):
    def job(number, start, end, count, names, rss):
        usage = {"requested": {"max": [{"type": "mem", "name": "", "count": 1536 * 2**20}]}}
        return {
            "job_id": number,
            "state": {"current": ["COMPLETED"] if wrapped else "COMPLETED"},
            "time": {"start": start, "end": {"set": True, "infinite": False, "number": end} if wrapped else end},
            "nodes": names,
            "tres": {"allocated": [{"type": "node", "name": None, "count": count}]},
            "steps": [{"nodes": {"count": 2}, "tasks": {"count": 8}, "tres": usage}] * bool(rss),
        }

    assert jobs(history(json.dumps({"jobs": [job(number, *each) for number, each in enumerate(JOBS)]}))) == JOBS


def test_rows_that_add_no_usage_are_counted_by_cause(history):
    made = history(
        LOG
        + "77_[5-900%20]|a|cpu|PENDING|Unknown|Unknown|1||None assigned|\n"
        + "78|a|cpu|CANCELLED by 1001|2030-01-13T09:00:00|2030-01-13T09:00:00|1||None assigned|\n"
        + "79|a|cpu|COMPLETED|2030-01-13T09:00:00|2030-01-13T08:00:00|1||n01|\n"
        + "80|a|cpu|COMPLETED|yesterday|2030-01-13T08:00:00|1||n01|\n"
        + "81|a|cpu|COMPLETED|2030-01-13T07:00:00|2030-01-13T08:00:00|many|||\n"
        + "82|a|cpu|COMPLETED|2030-01-13T07:0\n"
    )
    causes = ["never started", "no run time", "ends before it starts", "unreadable time", "no size", tables.MISSHAPEN]
    assert (jobs(made), made.log.steps, made.log.skipped) == (JOBS, 2, dict.fromkeys(causes, 1))


@pytest.mark.parametrize(("asked", "gib"), [("0n", None), ("2Gc", 8), ("8Gn", 8), ("32G", 8), ("0?", None)])
def test_requested_memory_becomes_memory_for_one_node(history, asked, gib):
    made = history(f"Start,End,NNodes,NCPUS,ReqMem\n2030-01-01 00:00,2030-01-01 01:00,4,16,{asked}")
    assert made.jobs["given"].item() == (gib and gib * 1024)


@pytest.mark.parametrize(
    ("limit", "seconds"),
    [("Partition_Limit", None), ("UNLIMITED", None), ("2-03:00:00", 183600), ("90", 5400), ("1 days 00:00:00", 86400)],
)
def test_a_limit_is_read_or_unknown(history, limit, seconds):
    made = history(f"Start|Elapsed|NNodes|Timelimit\n2030-01-01T00:00:00|10:00|1|{limit}", history=True)
    assert made.jobs.select("limit", pl.col("end") - pl.col("start")).row(0) == (seconds, 600)


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        ("NodeList|ReqMem", "n[1-4]|128G"),
        ("NCPUS|ReqMem", "64|2Gc"),
        ("NNodes|ReqTRES", "4|cpu=64,mem=128G,node=1"),
        ("NodeList|ReqNodes|ReqMem", "n[1-4]|1|32Gn"),
    ],
)
def test_a_jobs_memory_is_divided_among_the_nodes_that_it_really_had(history, names, cells):
    made = history(f"Start|End|{names}\n{EIGHT}|{EIGHT + 9}|{cells}", cores=16)
    assert made.jobs.select("nodes", "given").row(0) == (4, 32 * 1024)


def test_each_run_of_a_requeued_job_has_the_memory_of_its_own_steps(history):
    runs = (
        f"7{step}|{EIGHT + at}|{EIGHT + at + 9}|1|{rss * bool(step)}"
        for at, rss in ((0, "50M"), (20, "1M"))
        for step in ("", ".batch")
    )
    assert history("\n".join(["JobID|Start|End|NNodes|MaxRSS", *runs])).jobs["used"].to_list() == [50, 1]


def test_an_arrays_tasks_are_all_kept_where_an_export_gives_them_one_id(history):
    assert (
        len(history("job_id,start_time,end_time,nodes_req\n" + "5,2030-01-01 00:00,2030-01-01 01:00,1\n" * 3).jobs) == 3
    )


def test_swf_counts_processors_and_skips_what_did_not_run(history):
    rest = "-1 1024 -1 -1 -1 1 1 1 -1 -1 -1 -1 -1"
    lines = [
        f"{n}  100 {wait}\t{run} {size} {rest}"
        for n, (wait, run, size) in enumerate([(5, 60, 6), (-1, 60, 1), (0, 0, 1), (0, 9, -1)])
    ]
    made = history("; MaxNodes: 10\n; MaxProcs: 40\n" + "\n".join(lines))
    assert (jobs(made), made.total.value, made.cores.value) == ([(105, 165, 2, None, 3.0)], 10, 4)
    assert made.log.skipped == {"no wait time": 1, "no run time": 1, "no size": 1}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("JobID|State\n1|RUNNING", "lacks the columns Start and End. Export them:\n  sacct --allusers"),
        (LOG + LOG.replace("NNodes|NTasks", "NTasks|NNodes"), "exports whose columns differ"),
        (HEADER, "no job that ran"),
        ("\n", "empty"),
        (gzip.compress(LOG.encode())[:-20], "cut short"),
        (b"PK\x03\x04...", "workbook"),
        (b"\x7fELF\0\0", "not text"),
        ('{"jobs": [', "not valid JSON"),
        ('{"nodes": []}', "not the JSON of sacct"),
        (dated("%d/%m/%Y %H:%M").replace("13/", "02/").replace("14/", "03/"), "--date-order"),
        (LOG + "13|a|cpu|COMPLETED|soon|later|1||n1|\n" * 9, "most of its rows.*such as '(soon|later)'"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(history, text, words):
    with pytest.raises(BadInput, match=words):
        history(text)


def test_a_partition_is_chosen_by_name(history):
    assert jobs(history(LOG, partitions=["cpu"])) == JOBS[:1]
    with pytest.raises(BadInput, match=r'no partition "gpus"\. Did you mean "gpu"'):
        history(LOG, partitions=["gpus"])


@settings(max_examples=40)
@given(st.lists(st.text('ab|"\n, ;', max_size=8), min_size=2, max_size=2))
def test_no_name_changes_what_a_job_is_read_as(history, names):
    assert jobs(history(LOG.replace("mesh", names[0]).replace("fold", names[1]))) == JOBS
    cells = [[{"mesh": names[0], "fold": names[1]}.get(cell, cell) for cell in row] for row in CELLS]
    assert jobs(history(saved(cells))) == JOBS


@given(st.lists(st.text("a|", max_size=150), min_size=1))
def test_fields_are_counted_as_a_split_counts_them(lines):
    assert tables.counts("".join(f"{line}\n" for line in lines).encode(), "|")[1].tolist() == [
        len(line.split("|")) for line in lines
    ]


@settings(max_examples=50)
@given(st.sets(st.from_regex(r"[ab](0?[0-9]-)?0?[0-9]{1,2}c?", fullmatch=True), min_size=1, max_size=12))
def test_a_folded_list_expands_to_the_same_nodes_as_its_names(names):
    found = nodes.expand(pl.Series([fold(names), "n[1-99999999]", "n[3-1]", "n[1", None]))
    assert set(found["row"]) == {0}
    assert sorted(found["node"]) == sorted(nodes.expand(pl.Series(list(names)))["node"])
