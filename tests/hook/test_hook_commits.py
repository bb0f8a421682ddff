"""Real `git commit`s through the plain hook and through the pre-commit framework."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.repo import BROKEN, GOOD, INSECURE, SHOP, Outcome, Repo
from support.scripted_model import ScriptedModel, call, say

from reviewagent.events import Monitor

CART = "src/shop/cart.py"
LOADER = "src/shop/loader.py"
FIXABLE = {LOADER: "import yaml\n\n\ndef load(text):\n    return yaml.load(text, Loader=yaml.Loader)\n"}


def commit(repo, *args, env=None):
    command = ["git", "commit", "--quiet", "--message", "change", *args]
    done = subprocess.run(
        command, cwd=repo.root, env={**os.environ, **(env or {})}, capture_output=True, text=True
    )
    assert "Traceback" not in done.stderr
    return Outcome(done.returncode, done.stdout + done.stderr, "")


def staged(repo, files):
    repo.write(files).git("add", "--", *files)
    return repo


def offered(outcome):
    (command,) = re.findall(r"^ +(?:/\S+/)?reviewagent (.*)$", outcome.out, re.MULTILINE)
    return command.split()


def plain(repo, tmp_path, monkeypatch):
    assert repo.cli("hook", "install").status == 0


def framework(repo, tmp_path, monkeypatch):
    """Our own manifest, run from this environment, since a test may not install from an index."""
    source = Repo(tmp_path / "hooks")
    source.git("init", "--quiet")
    shutil.copy(Path(__file__).parents[2] / ".pre-commit-hooks.yaml", source.root)
    revision = source.commit().git("rev-parse", "HEAD").decode().strip()
    config = f"repos:\n- repo: {source.root}\n  rev: {revision}\n  hooks:\n  - id: reviewagent\n    language: system\n"
    repo.commit({".pre-commit-config.yaml": config})
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    subprocess.run(
        [sys.executable, "-m", "pre_commit", "install"], cwd=repo.root, check=True, capture_output=True
    )


@pytest.fixture
def hooked(repo):
    with repo.service() as service:
        service.install_hook()
    return repo


@pytest.mark.parametrize("install", [plain, framework])
def test_from_blocked_to_fixed_approved_and_committed(repo, tmp_path, monkeypatch, install):
    install(repo, tmp_path, monkeypatch)
    staged(repo, FIXABLE).write({"README.md": "# shop\nAn edit that is not staged.\n"})
    before = repo.state()[0], repo.git("ls-files", "--stage")
    blocked = commit(repo)
    assert blocked.status == 1 and f"{LOADER}:5" in blocked.out and "not run by the hook" in blocked.out
    assert (repo.state()[0], repo.git("ls-files", "--stage")) == before
    assert repo.answer(*offered(blocked)).status == 0
    assert "forget" not in blocked.out and "Did you forget `git add`?" in commit(repo).out
    repo.git("add", LOADER)
    passed = commit(repo)
    assert passed.status == 0 and "tests were not run" in passed.out
    assert b"safe_load" in repo.git("show", f"HEAD:{LOADER}")
    assert repo.git("status", "--short") == b" M README.md\n"


def test_it_checks_exactly_what_is_committed(hooked):
    repo, flaw = hooked, {CART: ("sum(prices)", "eval(prices)")}
    staged(repo, {"README.md": "# one\n"}).write(flaw)
    for arguments in (["--all"], [CART], ["--amend", "--all"]):
        blocked = commit(repo, *arguments)
        assert (blocked.status, offered(blocked)) == (1, ["review", "--working-tree"])
    assert commit(repo).status == 0
    repo.git("add", CART)
    repo.write({CART: SHOP[CART], "README.md": "# two\n"})
    assert offered(commit(repo)) == ["review", "--staged"]
    assert commit(repo, "README.md").status == 0
    assert commit(repo, "--amend", "--only").status == 0


def test_a_first_commit_and_a_deliberately_failing_test(bare_repo):
    repo = bare_repo
    repo.cli("hook", "install")
    assert commit(staged(repo, {**SHOP, **INSECURE})).status == 1
    repo.git("rm", "--force", "--quiet", *INSECURE)
    assert commit(repo).status == 0
    assert commit(staged(repo, BROKEN)).status == 0
    assert [c["origin"] for c in repo.cli("list", "--json").json["candidates"]] == ["rules"]


def test_a_merge_answers_only_for_what_neither_parent_had(hooked):
    repo = hooked
    repo.git("switch", "--quiet", "--create", "other")
    repo.commit({**INSECURE, CART: ("sum(prices)", "sum(prices, 0)")}).git("switch", "--quiet", "main")
    repo.commit({CART: ("sum(prices)", "sum(list(prices))")})
    assert subprocess.run(["git", "merge", "other"], cwd=repo.root, capture_output=True).returncode == 1
    resolved = staged(repo, {CART: SHOP[CART].replace("sum(prices)", "eval(prices)")})
    blocked = commit(resolved)
    assert blocked.status == 1 and f"{CART}:2" in blocked.out and "rules.py" not in blocked.out
    assert commit(staged(repo, {CART: SHOP[CART]})).status == 0


def test_a_waiver_holds_for_the_same_content_only(hooked):
    repo = staged(hooked, INSECURE)
    with repo.service() as service:
        candidate = service.review_staged(Monitor())
        service.waive(candidate, [f.id for f in candidate.findings if f.blocks], "trusted input", via="test")
    assert (
        commit(
            staged(repo, {"src/shop/rules.py": ("def rule(text):", "def rule(text):\n    text += input()")})
        ).status
        == 1
    )
    assert commit(staged(repo, {**INSECURE, "README.md": "# also\n"})).status == 0


def test_an_agents_work_needs_approval_however_it_got_into_the_files(hooked):
    repo, script = (
        hooked,
        [call("Edit", file_path=CART, old_string="sum(prices)", new_string="sum(prices, 0)"), say("Done.")],
    )
    with ScriptedModel(script) as model:
        candidate = repo.cli("fix", "tidy", "--json", env=model.env).json["id"]
    among_own_edits = SHOP[CART].replace("sum(prices)", "sum(prices,0)").replace("else 5", "else 2 + 3")
    blocked = commit(staged(repo, {CART: among_own_edits}))
    assert blocked.status == 1 and f"{candidate}, which is not approved" in blocked.out
    repo.cli("reject", candidate)
    assert f"{candidate}, which was rejected" in commit(repo).out
    assert repo.answer(*offered(blocked)).status == 0
    assert commit(repo).status == 0
    assert commit(staged(repo, {CART: ("2 + 3", "5")})).status == 0


def test_policy_adds_the_tests_and_they_cannot_reach_the_real_repository(hooked):
    uses_git = """
        import subprocess

        def test_git(tmp_path):
            subprocess.run("git init -q . && touch x && git add -A", shell=True, cwd=tmp_path, check=True)
        """
    hooked.commit({"reviewagent.toml": "[hook]\ntests = true\n", "tests/test_git.py": uses_git})
    hooked.git("worktree", "add", "--quiet", str(hooked.root.with_name("linked")))
    linked, before = Repo(hooked.root.with_name("linked")), hooked.state()[:2]
    blocked = commit(linked.write(BROKEN), "--all")
    assert blocked.status == 1 and "test_total passed before" in blocked.out
    assert "the tests pass" in commit(linked.write({CART: SHOP[CART]}).write(GOOD), "--all").out
    assert hooked.state()[:2] == before and linked.git("status", "--short") == b""


def test_the_agent_proposes_only_when_the_user_turns_that_on(hooked, user_settings):
    staged(hooked, {"src/shop/run.py": "import os\n\n\ndef run(name):\n    os.system('ls ' + name)\n"})
    script = [
        call(
            "Edit",
            file_path="src/shop/run.py",
            old_string="os.system('ls ' + name)",
            new_string="os.listdir(name)",
        ),
        say("Done."),
    ]
    with ScriptedModel(script) as model:
        assert offered(commit(hooked, env=model.env)) == ["review", "--staged"] and not model.requests
        user_settings(f'[repositories."{hooked.root}"]\nhook_agent = true\n')
        assert offered(commit(hooked, env=model.env))[0] == "approve"


def test_ctrl_c_twice_leaves_everything_as_it_was(hooked):
    marker = f"sleep 987.{os.getpid()}"
    slow = f"import os\n\ndef test_slow():\n    os.system('{marker}')\n"
    repo = staged(
        hooked.commit({"reviewagent.toml": "[hook]\ntests = true\n", "tests/test_slow.py": slow}), GOOD
    )
    before = repo.state()[0], repo.git("ls-files", "--stage"), repo.git("rev-parse", "HEAD")

    def is_sleeping():
        return any(marker in text for text in map(_command_line, Path("/proc").glob("[0-9]*")))

    with subprocess.Popen(
        ["git", "commit", "-qm", "x"], cwd=repo.root, stderr=subprocess.PIPE, start_new_session=True
    ) as git:
        while not is_sleeping():
            assert git.poll() is None
            time.sleep(0.05)
        os.killpg(git.pid, signal.SIGINT)
        os.killpg(git.pid, signal.SIGINT)
        assert b"Interrupted" in git.stderr.read()
    deadline = time.monotonic() + 30
    while is_sleeping():
        assert time.monotonic() < deadline
    assert (repo.state()[0], repo.git("ls-files", "--stage"), repo.git("rev-parse", "HEAD")) == before


def _command_line(process):
    try:
        return (process / "cmdline").read_text().replace("\0", " ")
    except OSError:
        return ""


def test_an_earlier_hook_is_kept_run_first_and_restored(repo):
    earlier = '#!/bin/sh\necho "ran as $(basename "$0")"\ntest ! -e stop\n'
    repo.git("config", "core.hooksPath", "my hooks")
    hook = repo.write({"my hooks/pre-commit": earlier}).root / "my hooks/pre-commit"
    hook.chmod(0o750)
    for _ in range(2):
        assert "earlier hook runs first" in repo.cli("hook", "install").out
    passed = commit(staged(repo, GOOD))
    assert passed.status == 0 and passed.out.index("ran as pre-commit\n") < passed.out.index(
        "no new findings"
    )
    assert commit(staged(repo, {"stop": ""})).status == 1
    assert repo.cli("hook", "uninstall").status == 0
    assert (hook.read_text(), hook.stat().st_mode & 0o777, os.listdir(hook.parent)) == (
        earlier,
        0o750,
        ["pre-commit"],
    )
    assert repo.cli("hook", "uninstall").status == 1 and hook.exists()


def test_the_stop_hook_example_sends_the_findings_back(repo, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    script = Path(__file__).parents[2] / "examples/stop-hook/review-on-stop.sh"

    def stop(event=b"{}"):
        done = subprocess.run([script], cwd=repo.root, input=event, capture_output=True)
        return done.returncode, b"test_total passed before" in done.stderr

    assert stop() == (0, False)
    repo.write(BROKEN)
    assert stop() == (2, True)
    assert stop(b'{"stop_hook_active": true}') == (1, True)


@pytest.mark.parametrize(
    "script",
    [
        'main() { echo earlier ran; }\nif [[ "${BASH_SOURCE[0]}" == "$0" ]]; then main; fi\n',
        'cat "$(dirname "$(readlink -f "$0")")/words"\n',
    ],
)
def test_an_earlier_hook_that_minds_how_it_is_started(repo, script):
    repo.write({"tools/check": f"#!/bin/bash\n{script}", "tools/words": "earlier ran\n"})
    (repo.root / "tools/check").chmod(0o755)
    (repo.root / ".git/hooks/pre-commit").symlink_to("../../tools/check")
    repo.cli("hook", "install")
    passed = commit(repo, "--allow-empty")
    assert passed.status == 0 and "earlier ran" in passed.out and "nothing was checked" in passed.out


@pytest.mark.parametrize("earlier", ["own", "framework"])
def test_the_framework_installed_over_our_hook(repo, earlier):
    def install_framework():
        command = [sys.executable, "-m", "pre_commit", "install"]
        subprocess.run(command, cwd=repo.root, check=True, capture_output=True)

    repo.commit({".pre-commit-config.yaml": "repos: []\n"})
    if earlier == "own":
        repo.write({".git/hooks/pre-commit": "#!/bin/sh\necho earlier ran\n"})
        (repo.root / ".git/hooks/pre-commit").chmod(0o755)
    else:
        install_framework()
    repo.cli("hook", "install")
    install_framework()
    for is_installed in (True, False):
        passed = commit(repo, "--allow-empty")
        assert passed.status == 0
        assert ("earlier ran" in passed.out, "reviewagent" in passed.out) == (earlier == "own", is_installed)
        assert repo.cli("hook", "uninstall").status == (not is_installed)


@pytest.mark.parametrize("broken", ['[scans]\nseverty = "high"\n', '[scans]\nrules = ["gone/"]\n'])
def test_a_broken_policy_is_kept_out_and_its_correction_let_in(hooked, broken):
    refused = commit(staged(hooked, {"reviewagent.toml": broken}))
    assert refused.status == 1 and re.search("severty|gone/", refused.out)
    staged(hooked.commit(), {"reviewagent.toml": '[scans]\nseverity = "high"\n'})
    assert "commit that first" in hooked.cli("review", "--staged").err
    assert "rules.py:2" in commit(staged(hooked, INSECURE)).out
    assert commit(hooked, "reviewagent.toml").status == 0


def test_work_copied_to_another_work_tree_needs_approval_but_not_once_merged_from_there(hooked):
    candidate = hooked.review(GOOD)
    hooked.git("worktree", "add", "--quiet", str(hooked.root.with_name("linked")))
    linked = Repo(hooked.root.with_name("linked"))
    assert f"{candidate.id}, which is not approved" in commit(staged(linked, GOOD)).out
    assert "another work tree" in linked.cli("show", candidate.id).err
    linked.commit()
    hooked.git("merge", "--no-ff", "--no-commit", "linked")
    assert commit(hooked).status == 0
