import io

import pytest

from tigon.estimate.history import History, Setting
from tigon.estimate.logs.read import Wanted, read
from tigon.estimate.policies import Question, estimate


@pytest.fixture(scope="session")
def history():
    def made(text, total=None, cores=None, **wanted):
        file = io.BufferedReader(io.BytesIO(text if isinstance(text, bytes) else text.encode()))
        return History(
            read(file, Wanted(**wanted, cores=cores)),
            total and Setting(total, "given"),
            cores and Setting(cores, "given"),
        )

    return made


@pytest.fixture(scope="session")
def costs():
    """For each request, the median of each figure."""

    def found(history, at, requests, gib=None, **more):
        question = Question(requests, at=[str(at)], node_memory=gib and Setting(gib * 1024, "given"), **more)
        return [
            {name: figure and figure["median"] for name, figure in row.items() if name not in ("nodes", "reasons")}
            for row in estimate(history, question)["rows"]
        ]

    return found
