import io
import json
import threading

import pytest

from tigon.vm.guest import wire
from tigon.vm.guest.child import Child


@pytest.mark.parametrize(("argv", "how"), [(["true"], {"user": [0, 0, ["no group"]]}), (["a\0b"], {})])
def test_a_process_that_cannot_be_started_ends_and_says_why(argv, how):
    sent, over = io.BytesIO(), threading.Event()
    Child(2, sent.write, argv, {}, no_input=True, **how).follow(over.set)
    assert over.wait(60)
    sent.seek(0)
    (channel, words), (_, ending) = wire.frames(sent.read, 1000)
    assert (channel, words.endswith(b"(in the VM)\n"), json.loads(ending)["status"]) == (3, True, 126)
