"""Real servers, each with a context of 2,048 tokens."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import pytest
from agent.conftest import agent  # noqa: F401

_START_SECONDS = 120
_OLLAMA_TEMPLATES = {
    "plain": "{{ .Prompt }}",
    "tools": "{{ range .Tools }}{{ .Function.Name }} {{ end }}{{ range .Messages }}{{ .Content }}\n{{ end }}",
}


@pytest.fixture(scope="session")
def tools() -> Path:
    folder = Path(os.environ.get("REVIEWAGENT_LLAMA_DIR", "")).resolve()
    if not (folder / "model.gguf").exists() or not (folder / "ollama").exists():
        pytest.fail("Run `make test-llama`, or set REVIEWAGENT_LLAMA_DIR to a folder that setup.sh made.")
    return folder


@pytest.fixture(scope="session")
def llama_url(tools: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    # A model this small makes a tool call only after the examples in this template.
    template = Path(__file__).with_name("read_examples.jinja")
    with _llama(tools, tmp_path_factory.mktemp("llama"), "--chat-template-file", str(template)) as url:
        yield url


@pytest.fixture
def llama_url_without_tools(tools: Path, tmp_path: Path) -> Iterator[str]:
    """With the model's own template, and a key."""
    with _llama(tools, tmp_path, "--api-key", "the-right-key") as url:
        yield url


@pytest.fixture(scope="session")
def ollama_url(tools: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """It serves the model as `tools` and as `plain`, whose template has no place for tools."""
    home, program = tmp_path_factory.mktemp("ollama"), str(tools / "ollama/bin/ollama")
    env = {"OLLAMA_NO_CLOUD": "1", "OLLAMA_HOST": "127.0.0.1:0", "OLLAMA_CONTEXT_LENGTH": "2048"}
    with _serving([program, "serve"], home, env, r"Listening on (\S+) ") as address:
        for name, template in _OLLAMA_TEMPLATES.items():
            recipe = f'FROM {tools / "model.gguf"}\nPARAMETER num_thread 1\nTEMPLATE """{template}"""\n'
            (home / "Modelfile").write_text(recipe)
            client = {**env, "HOME": str(home), "OLLAMA_HOST": address}
            subprocess.run([program, "create", name], cwd=home, env=client, check=True, capture_output=True)
        yield f"http://{address}/v1"


@contextlib.contextmanager
def _llama(tools: Path, home: Path, *options: str) -> Iterator[str]:
    command = [
        str(tools / "server/bin/llama-server"),
        *("--model", str(tools / "model.gguf"), "--alias", "smol", "--offline", "--no-webui"),
        *("--host", "127.0.0.1", "--port", "0", "--ctx-size", "2048", "--parallel", "1", "--threads", "1"),
        *options,
    ]
    with _serving(command, home, {}, r"server is listening on (http://\S+)\n") as address:
        yield f"{address}/v1"


@contextlib.contextmanager
def _serving(command: list[str], home: Path, env: dict[str, str], announcement: str) -> Iterator[str]:
    log = home / "server.log"
    env = {"PATH": os.defpath, "HOME": str(home), "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", **env}
    with (
        log.open("wb") as output,
        subprocess.Popen(command, env=env, stdout=output, stderr=output, start_new_session=True) as server,
    ):
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not (ready := re.search(announcement, log.read_text(errors="replace"))):
                if server.poll() is not None or time.monotonic() > deadline:
                    pytest.fail(f"{command[0]} did not start:\n{log.read_text(errors='replace')}")
                time.sleep(0.1)
            yield ready[1]
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)  # Ollama runs the model in a child
