import shutil

import pytest
from editors.editor_paths import SETTINGS, TOOLS
from reviewagent_examples import read_patch

pytestmark = pytest.mark.editors
CONFIG = "src/relay/config.py"


def choose_first(helix, title):
    helix.press("Space", "a")
    helix.see(f'(?<!"){title}')  # in the menu, and not quoted in a message
    helix.press("Enter")


@pytest.fixture(autouse=True)
def settings(home):
    (home / ".config/helix").mkdir(parents=True)
    shutil.copy(SETTINGS / "helix/languages.toml", home / ".config/helix")


def test_helix_goes_from_a_diagnostic_to_an_applied_file(project, terminal):
    before = project.state()

    helix = terminal(TOOLS / "helix/bin/hx", CONFIG)
    helix.see("● +8 ")
    helix.press("]", "d")
    helix.see("This YAML loader")  # semgrep's finding, which has the fix, comes after bandit's
    choose_first(helix, "own fix")

    helix.see(r"\+ +return yaml\.safe_load")
    choose_first(helix, "Approve and apply")
    helix.see('"Confirm: ')
    assert project.state() == before
    choose_first(helix, "Confirm: approve and apply")
    helix.see("Applied")
    assert "yaml.safe_load" in project.read(CONFIG)
    helix.enter(":reload-all")
    helix.see(", applied, ")

    choose_first(helix, "Undo")
    helix.see("Undid")
    assert project.state() == before


def test_helix_waives_with_a_reason_typed_into_the_diff(project, terminal):
    project.commit({"change.patch": read_patch("insecure")})

    # This file's finding shows when the server is up.
    helix = terminal(TOOLS / "helix/bin/hx", CONFIG)
    helix.see("● +8 ")
    helix.enter(":open change.patch")
    choose_first(helix, "Review this patch")
    helix.see("# BLOCKED")
    helix.press("O", "C-u", "# reason: Routes come from our own staff", "Escape")
    helix.see(r"NOR .*\[\+\]")
    choose_first(helix, "Waive ")
    helix.see('"Confirm: ')
    choose_first(helix, "Confirm: waive")
    helix.see("# PASSED")

    (candidate,) = project.cli("list", "--json").json["candidates"]
    assert list(candidate["waivers"].values()) == ["Routes come from our own staff"]
