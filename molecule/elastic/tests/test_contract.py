import contextlib
import socket

import pytest
from cloud_contract import Contract, Rig

from tigon.clouds.protocol import Order


@pytest.fixture
def rig(lab):
    cloud = lab.cloud("sky", owner="contract")

    @contextlib.contextmanager
    def faults(**given):
        cloud.call("PUT", "/faults", given)
        yield
        cloud.call("PUT", "/faults", {})

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield Rig(
            cloud,
            lab.cloud("sky", owner="another"),
            lab.cloud("sky", credentials={"address": f"127.0.0.1:{closed.getsockname()[1]}", "token": ""}),
            Order("", "", "small", "node", "#!/bin/sh\n"),
            lambda server: cloud.call("POST", f"/servers/{server}/stop"),
            lambda: faults(room={"contract": 0}),
            lambda: faults(quota=0),
        )


class TestTheLabCloud(Contract):
    """With the rig above."""
