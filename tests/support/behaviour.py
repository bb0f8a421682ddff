"""For tests of the `behaviour` check."""

import subprocess

CODE, TESTS = "src/shop/orders.py", "tests/test_orders.py"


def edited(text, *pairs):
    for old, new in pairs:
        assert old in text
        text = text.replace(old, new)
    return text


def review(repo, old, tests, *edits):
    return repo.commit({CODE: old, TESTS: tests}).review({CODE: edited(old, *edits)})


def row(candidate):
    return next(check for check in candidate.checks if check.name == "behaviour")


def messages(candidate, rule=None):
    return sorted(f.message for f in candidate.findings if f.check == "behaviour" and rule in (None, f.rule))


def run_pytest(repo, text):
    repo.write({"tests/test_pinned.py": text})
    command = [repo.root / ".venv/bin/python", "-B", "-m", "pytest", "-q", "--tb=no", "tests/test_pinned.py"]
    return subprocess.run(command, cwd=repo.root, capture_output=True, text=True).stdout.splitlines()[-1]
