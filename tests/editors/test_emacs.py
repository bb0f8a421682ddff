import pytest
from editors.editor_paths import SETTINGS, TOOLS

pytestmark = pytest.mark.editors
CONFIG = "src/relay/config.py"
# Compiling eglot to machine code in the background would take longer than the test.
NO_JIT = "(setq native-comp-jit-compilation nil)"


def run(emacs, command):
    emacs.press("M-x")
    emacs.enter(command)


def choose(emacs, start):
    run(emacs, "eglot-code-actions")
    emacs.see("Pick an action")
    emacs.press("-l", start)
    emacs.press("Tab", "Enter")


def test_emacs_goes_from_a_diagnostic_to_an_applied_file(project, terminal):
    before = project.state()
    settings = SETTINGS / "emacs/reviewagent.el"

    emacs = terminal(TOOLS / "emacs/bin/emacs", "-Q", "-nw", "--eval", NO_JIT, "--load", settings, CONFIG)
    emacs.see(r"Flymake\[(?!0 0\])\d")
    run(emacs, "flymake-show-buffer-diagnostics")
    emacs.see("This YAML loader")  # semgrep's finding, which has the fix, comes after bandit's
    emacs.press("C-x", "1")
    run(emacs, "flymake-goto-next-error")
    choose(emacs, "Fix")

    emacs.see(r"\+ +return yaml\.safe_load")
    choose(emacs, "Approve")
    emacs.see("Choose an option: Not now")
    emacs.press("Enter")
    choose(emacs, "Approve")
    emacs.see("Choose an option: Not now")
    assert project.state() == before
    emacs.press("C-a", "C-k")
    emacs.enter("Approve and apply")
    emacs.wait(lambda: "yaml.safe_load" in project.read(CONFIG), "the applied file")
    emacs.see(r"(?m)^ +return yaml\.safe_load")

    emacs.see(", applied, ")
    choose(emacs, "Undo")
    emacs.wait(lambda: project.state() == before, "the undo")
