from __future__ import annotations

import os
import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import pytest
from agent.conftest import agent  # noqa: F401

_START_SECONDS = 120


@pytest.fixture(scope="module")
def llama_url(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """A real llama.cpp server with a context of 2,048 tokens."""
    folder = Path(os.environ.get("REVIEWAGENT_LLAMA_DIR", ""))
    if not (folder / "model.gguf").exists():
        pytest.fail("Run `make test-llama`, or set REVIEWAGENT_LLAMA_DIR to a folder that setup.sh made.")
    log = tmp_path_factory.mktemp("llama") / "server.log"
    command = [
        str(folder / "server/bin/llama-server"),
        *("--model", str(folder / "model.gguf"), "--offline", "--no-webui"),
        *("--host", "127.0.0.1", "--port", "0", "--ctx-size", "2048", "--parallel", "1", "--threads", "1"),
        # A model this small makes a tool call only after the examples in this template.
        *("--chat-template-file", str(Path(__file__).with_name("read_examples.jinja"))),
    ]
    env = {"PATH": os.defpath, "HOME": str(log.parent), "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    with log.open("wb") as output, subprocess.Popen(command, env=env, stdout=output, stderr=output) as server:
        try:
            yield _wait_until_listening(server, log)
        finally:
            server.kill()


def _wait_until_listening(server: subprocess.Popen[bytes], log: Path) -> str:
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        if ready := re.search(r"server is listening on (http://\S+)\n", log.read_text(errors="replace")):
            return f"{ready[1]}/v1"
        time.sleep(0.1)
    pytest.fail(f"llama-server did not start:\n{log.read_text(errors='replace')}")
