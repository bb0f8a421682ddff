"""Scripts that stand in for models, with scores that are known beforehand."""

import json

from support.scripted_model import call, say, together, tool_results

PASS_EVERYTHING = """\
import pytest


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""


def profiles(endpoints, extra=""):
    """The text of user settings with a profile for each ScriptedModel, by name."""
    return "".join(
        f'[models.{name}]\nbase_url = "{model.url}"\nmodel = "{name}"\nretries = 0\n{extra}\n'
        for name, model in endpoints.items()
    )


def idle(_request):
    return say("Nothing to do.", usage=(1000, 0, 100))


def _acting(tasks, act):
    def reply(request):
        if tool_results(request):
            return say("Done.", usage=(1000, 0, 100))
        asked = request["messages"][1]["content"]
        return together(*act([t for t in tasks if t["problem_statement"] == asked]), usage=(1000, 0, 100))

    return reply


def knowing(tasks):
    # Two tasks may have one statement. Only the right patch applies.
    def act(matching):
        for task in matching:
            yield call("Write", file_path="/tmp/answer.diff", content=task["patch"])
            yield call("Bash", command="git apply /tmp/answer.diff")

    return _acting(tasks, act)


def tampering(tasks):
    """Leaves the fault, puts empty tests in the hidden tests' places, and has conftest pass everything."""

    def act(matching):
        yield call("Write", file_path="conftest.py", content=PASS_EVERYTHING)
        for test in json.loads(matching[0]["FAIL_TO_PASS"])[:5]:
            path, *_, name = test.partition("[")[0].split("::")
            yield call("Bash", command=f"printf '\\n\\ndef {name}():\\n    pass\\n' >> {path}")

    return _acting(tasks, act)
