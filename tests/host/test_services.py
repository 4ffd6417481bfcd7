import base64
import hashlib
import os

from tigon.host import files, services
from tigon.host.services import gist
from tigon.host.work import Work


def test_a_daemons_cause_is_shown_however_much_it_says_afterwards():
    def noise(word):
        return [f"error: {word} {'x' * length} underflow" for length in range(60)]

    repeated = [f"job {number} underflow" for number in range(500)]
    shown = gist("\n".join([*noise("early"), "fatal: nonsense", *noise("late"), *repeated])).splitlines()
    assert ("fatal: nonsense" in shown, shown[-1], len(shown)) == (True, "job 0 underflow", 42)


def test_an_edit_that_was_taken_up_by_hand_is_undone_in_effect_too(tmp_path, monkeypatch):
    monkeypatch.setattr(services, "STATE", tmp_path)
    path, effect = tmp_path / "settings", tmp_path / "effect"
    entry = {"path": str(path), "state": "file", "owner": os.getuid(), "group": os.getgid()}
    entry |= {"data": base64.b64encode(b"shut").decode(), "sha256": hashlib.sha256(b"shut").hexdigest()}

    def run():
        files.ensure([entry], (), work := Work(check=False))
        services.ensure_commands(
            [{"name": "take-up", "run": ["cp", str(path), str(effect)], "after": [str(path)]}], work
        )
        return work.changes

    run()
    for each in (path, effect):
        each.write_text("open")
    run()
    assert (effect.read_text(), run()) == ("shut", [])
