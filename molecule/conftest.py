import re
import shutil

import pytest
from labs import states
from labs.lab import PROJECT, Lab, scenario_of

JOURNALS = PROJECT / "molecule/.journals"
_ALARMING = re.compile(r"fatal:|error:|Failed with result|Traceback")
_AT_EVERY_BOOT = re.compile(r"rpc_pipefs|MailProg|PersistInit|_open_persist_conn|reading from state files")
_LAB = pytest.StashKey()


@pytest.fixture
def lab(request):
    """The scenario's cluster, converged, and after the steps that the test's mark `after` names."""
    after, lab = request.node.get_closest_marker("after"), Lab(scenario_of(request.node))
    request.node.stash[_LAB] = lab
    states.enter(
        lab, states.State.of(lab.scenario, after.args if after else ()), request.node.get_closest_marker("fresh")
    )
    yield lab
    states.leave(lab)


def _alarming(folder):
    """Each host's last such lines, for whoever has the log of a run and not its files."""
    for journal in sorted(folder.glob("*.journal")):
        lines = journal.read_text(errors="replace").splitlines()
        yield from [line[:240] for line in lines if _ALARMING.search(line) and not _AT_EVERY_BOOT.search(line)][-8:]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and (lab := item.stash.get(_LAB, None) or getattr(item, "funcargs", {}).get("lab")):
        states.fail(lab)
        folder = JOURNALS / scenario_of(item).name / re.sub(r"[^\w.-]", "_", item.name)[:200]
        shutil.rmtree(folder, ignore_errors=True)
        lab.keep_journals(folder)
        report.sections.append(("journals", "\n".join([str(folder), *_alarming(folder)])))
    return report
