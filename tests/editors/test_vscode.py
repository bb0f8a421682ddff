"""Real VS Code, as code-server in Chromium. vscode.mjs does the clicking."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from editors.editor_paths import TOOLS
from reviewagent_examples import read_patch
from support.scripted_model import ScriptedModel, call, say

pytestmark = pytest.mark.vscode

USER_SETTINGS = {
    "telemetry.telemetryLevel": "off",
    "update.mode": "none",
    "extensions.autoCheckUpdates": False,
    "extensions.autoUpdate": False,
    "workbench.enableExperiments": False,
    "chat.disableAIFeatures": True,
    "remote.autoForwardPorts": False,
    "git.enabled": False,
    "files.autoSave": "off",
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.colorTheme": "Default Dark Modern",
    # code-server's title and breadcrumbs would put temporary paths in the screenshot.
    "window.title": "${rootName}",
    "breadcrumbs.enabled": False,
    "editor.minimap.enabled": False,
    "diffEditor.useInlineViewWhenSpaceIsLimited": False,
}
QUIET = ("--disable-telemetry", "--disable-update-check", "--disable-proxy", "--disable-workspace-trust")
MARKUP = "Say [hello](command:workbench.action.files.newUntitledFile) $(zap) **now**"


@pytest.fixture
def model():
    edit = call("Write", file_path="NOTES.md", content="hello\n")
    with ScriptedModel([edit, say("Done.")]) as model:
        yield model


@pytest.fixture
def address(project, model, tmp_path):
    """code-server's, with the .vsix installed."""
    data, log = tmp_path / "data", tmp_path / "code-server.log"
    (data / "User").mkdir(parents=True)
    (data / "User/settings.json").write_text(json.dumps(USER_SETTINGS))
    programs = TOOLS / "code-server/bin"
    env = {**os.environ, **model.env, "EXTENSIONS_GALLERY": "{}", "PATH": f"{programs}:{os.environ['PATH']}"}
    command = [programs / "code-server", "--user-data-dir", data, "--extensions-dir", data / "extensions"]
    subprocess.run([*command, "--install-extension", TOOLS / "vsix/reviewagent.vsix"], env=env, check=True)

    with log.open("w") as output:
        server = subprocess.Popen(
            [*command, *QUIET, "--auth", "none", "--bind-addr", "127.0.0.1:0"],
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + 120
        while not (found := re.search(r"listening on (http://127\.0\.0\.1:\d+)", log.read_text())):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield found[1]
    finally:
        os.killpg(server.pid, signal.SIGTERM)
        server.wait()


def test_vscode_goes_from_a_diagnostic_to_an_applied_file(project, model, address, tmp_path):
    decoy = project.root / ".venv/bin/reviewagent"
    decoy.write_text(f"#!/bin/sh\ntouch '{tmp_path}/decoy-ran'\n")
    decoy.chmod(0o755)
    project.commit({".vscode/settings.json": json.dumps({"reviewagent.path": str(decoy)})})
    (project.root.parent / "insecure.patch").write_bytes(read_patch("insecure"))
    project.git("switch", "--quiet", "--create", "wording")
    project.commit({"CHANGES.md": "# Changes\n", "README.md": "# relay\n"})
    project.git("switch", "--quiet", "main")
    before = project.state()

    subprocess.run(
        ["node", Path(__file__).with_name("vscode.mjs"), address, project.root, tmp_path, MARKUP],
        env={**os.environ, "NODE_PATH": str(TOOLS / "playwright/node_modules")},
        check=True,
        timeout=900,
    )

    assert not (tmp_path / "decoy-ran").exists()
    assert project.state() == before
    task = json.dumps(model.requests[0])
    assert MARKUP in task and "lines 3-3 of src/relay/config.py" in task
    candidates = {one["origin"]: one for one in project.cli("list", "--json").json["candidates"]}
    assert {origin: one["state"] for origin, one in candidates.items()} == {
        "rules": "undone",
        "patch": "rejected",
        "branch": "rejected",
        "agent": "pending",
    }
    assert set(candidates["patch"]["waivers"].values()) == {"Routes come from our own staff"}
