import json
import sys

import pytest

from tigon.ansible.code import packed_call
from tigon.base import programs
from tigon.slurm import commands


@pytest.fixture(params=[True, False], ids=["pipelined", "as a file"])
def call(request, ansible, tmp_path):
    def call(function, *arguments, with_code=True):
        (tmp_path / "base64.py").write_text("raise SystemExit('Imported from the folder of the login.')")
        tasks = [
            {
                "tigon_call": {"call": packed_call(function, arguments, {}, with_code)},
                "register": "r",
                "ignore_errors": True,
            },
            {"copy": {"content": "{{ r | to_json }}", "dest": str(tmp_path / "result")}},
        ]
        settings = {"ansible_pipelining": request.param, "ansible_python_interpreter": sys.executable}
        play = {"hosts": "localhost", "gather_facts": False, "vars": settings, "tasks": tasks}
        (tmp_path / "play.yml").write_text(json.dumps([play]))
        ansible("playbook", tmp_path / "play.yml")
        return json.loads((tmp_path / "result").read_text())

    return call


def test_a_function_gets_and_returns_any_text_unchanged(call):
    text = '""" \\ é {{ 1 }} syslog.LOG_USER "<<ANSIBLE_VERSION>>"'
    assert json.loads(call(commands.run, ["printf", "%s", text])["answer"]) == text


def test_a_foreseen_failure_is_a_sentence_and_any_other_has_its_traceback(call):
    assert call(programs.run, ["false"])["msg"] == "false failed:"
    assert 'tigon/base/programs.py", line' in call(programs.run, 1)["msg"]


def test_a_host_that_lacks_the_code_says_so_and_runs_nothing(call, tmp_path):
    result = call(programs.run, ["touch", str(tmp_path / "ran")], with_code=False)
    assert (result["lacks_code"], "answer" in result, (tmp_path / "ran").exists()) == (True, False, False)
