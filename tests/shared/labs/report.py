"""A pytest plugin: where the time of the tests with real daemons went, and which have passed on this content."""

import json
import os
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from tigon.inventory.folders import write_private

from . import content
from .lab import PROJECT, scenario_of

KINDS = ("images", "hosts", "playbooks", "tests")
_SLOWEST = 10
_PASSED = PROJECT / "molecule/.passed.json"


def shares(spans):
    """The seconds of each span, less those of the spans within it."""
    own, open_spans = [], []
    for span in sorted(spans, key=lambda span: (span["began"], -span["ended"])):
        while open_spans and open_spans[-1]["ended"] <= span["began"]:
            open_spans.pop()
        seconds = span["ended"] - span["began"]
        if open_spans:
            open_spans[-1]["seconds"] -= seconds
        own.append(span | {"seconds": seconds})
        open_spans.append(own[-1])
    return own


def _clock(seconds):
    return "{}:{:02}".format(*divmod(round(seconds), 60))


def _row(item):
    return scenario.name if (scenario := scenario_of(item)) else "system"


class Report:
    def __init__(self, config):
        self.config, self.began, self.spans = config, time.time(), []
        self.counts, self.seconds, self.failed = defaultdict(Counter), defaultdict(Counter), set()
        self.folder = tempfile.TemporaryDirectory()
        self.file = Path(self.folder.name, "times")
        self.passed = json.loads(_PASSED.read_text()) if _PASSED.exists() else {}

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items):
        if self.config.getoption("resume"):
            known = [
                item for item in items if self.passed.get(item.nodeid) == content.of_test(item.path, scenario_of(item))
            ]
            items[:] = [item for item in items if item not in known]
            self.config.hook.pytest_deselected(items=known)
            for item in known:
                self.counts[_row(item)]["before"] += 1

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item):
        if not item.get_closest_marker("system"):
            return (yield)
        self.file.write_text("")
        os.environ["TIGON_TIMES"], began, digest = (
            str(self.file),
            time.time(),
            content.of_test(item.path, scenario_of(item)),
        )
        result = yield
        del os.environ["TIGON_TIMES"]
        whole = {"kind": "tests", "what": item.name, "began": began, "ended": time.time()}
        inner = [span for span in map(json.loads, self.file.read_text().splitlines()) if span["kind"] != "tests"]
        for span in shares([whole, *inner]):
            self.seconds[_row(item)][span["kind"]] += span["seconds"]
            self.spans.append(span)
        failed = item.nodeid in self.failed
        self.counts[_row(item)]["failed" if failed else "passed"] += 1
        self.passed[item.nodeid] = None if failed else digest
        write_private(_PASSED, json.dumps(self.passed))
        return result

    def pytest_runtest_logreport(self, report):
        if not report.passed:
            self.failed.add(report.nodeid)

    def pytest_sessionfinish(self, session):
        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and self.counts:  # all have passed before
            session.exitstatus = pytest.ExitCode.OK

    def pytest_terminal_summary(self, terminalreporter):
        if not self.counts:
            return
        terminalreporter.section("Where the time went, in minutes")
        for span in sorted(self.spans, key=lambda span: -span["seconds"])[:_SLOWEST]:
            terminalreporter.line(f"{_clock(span['seconds']):>7}  {span['kind']:9}  {span['what'][:100]}")
        outcomes = ("passed", "failed", "before")
        rows = [["", *outcomes[:2], "passed before", *KINDS, "in all"]]
        totals = ("all", sum(self.counts.values(), Counter()), sum(self.seconds.values(), Counter()))
        for name, counts, seconds in [
            *((name, each, self.seconds[name]) for name, each in self.counts.items()),
            totals,
        ]:
            times = [*(seconds[kind] for kind in KINDS), seconds.total()]
            rows.append([name, *(str(counts[each]) for each in outcomes), *map(_clock, times)])
        terminalreporter.line("")
        for name, *cells in rows:
            widths = (len(title) + 2 for title in rows[0][1:])
            terminalreporter.line(name.ljust(16) + "".join(map(str.rjust, cells, widths)))
