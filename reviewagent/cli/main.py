"""The entry point: find the command, run it, and turn any failure into a message and an exit status."""

from __future__ import annotations

import gc
import importlib.util
import io
import os
import sys
from typing import NoReturn

import click

from reviewagent import __version__
from reviewagent.errors import CancelledError, InputError, ReviewAgentError, UnavailableError

# Each command's module, and its line in --help. A module is imported only when its command runs.
_COMMANDS = {
    "Propose": {
        "fix": ("proposals", "Have the agent, or the rules, propose a patch, and verify it"),
        "run": ("run", "Run any agent in a private copy, and verify what it changed"),
        "review": ("proposals", "Verify a patch file, a branch or your own changes"),
        "verify": ("proposals", "Run the gate on a candidate again"),
        "scan": ("scan", "Show security findings in the code as it is"),
    },
    "Look": {
        "list": ("candidates", "List the candidates"),
        "show": ("candidates", "Show a candidate's verdict, evidence and diff"),
        "log": ("candidates", "Show the audit log"),
        "usage": ("usage", "Show the tokens, time and money that the agent has used"),
        "eval": ("eval", "Compare models on tasks from this repository"),
    },
    "Decide": {
        "approve": ("decisions", "Read a passing candidate and approve it"),
        "waive": ("decisions", "Accept a finding, with a reason"),
        "reject": ("decisions", "Turn a candidate down"),
        "reopen": ("proposals", "Take a rejection or an undo back"),
        "apply": ("decisions", "Write an approved candidate to your files"),
        "commit": ("decisions", "Commit exactly an approved change, with its approval"),
        "undo": ("decisions", "Take an applied candidate back"),
    },
    "Front ends": {
        "tui": ("front_ends", "Do the whole job in a full-screen interface"),
        "lsp": ("front_ends", "Serve an editor over the Language Server Protocol"),
        "mcp": ("front_ends", "Serve an agent over the Model Context Protocol"),
        "hook": ("hook", "Check a commit; `hook install` makes git do so"),
    },
    "Set up": {
        "init": ("init", "Find the project's tests, and set up a model"),
        "doctor": ("doctor", "Check the sandbox, scanners, tests and model"),
        "demo": ("demo", "See the whole job on a sample project"),
        "gc": ("gc", "Free old candidates and caches"),
    },
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for section in _COMMANDS.values() for name in section]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for section in _COMMANDS.values():
            if cmd_name in section:
                module = importlib.import_module(f"reviewagent.cli.{section[cmd_name][0]}")
                command: click.Command = getattr(module, f"{cmd_name}_command")
                return command
        if not ctx.resilient_parsing:
            from difflib import get_close_matches

            if close := get_close_matches(cmd_name, self.list_commands(ctx), n=1):
                ctx.fail(f"No such command {cmd_name!r}. Did you mean `{close[0]}`?")
        return None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in _COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{name:<8}", summary) for name, (_, summary) in section.items()])


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
    # Versions of click differ in what they do when no command is given.
    invoke_without_command=True,
    subcommand_metavar="COMMAND [ARGS]...",
)
@click.version_option(__version__, prog_name="reviewagent")
@click.pass_context
def cli(ctx: click.Context) -> None:
    """Keep a patch out of your files until tests and security scans pass and you approve it."""
    if not ctx.invoked_subcommand:
        click.echo(ctx.get_help(), err=True)
        ctx.exit(2)


def main() -> NoReturn:
    # Imports and syntax trees make many objects and little garbage. And the thread that starts the
    # tests should not wait its turn behind one that is loading bandit.
    gc.set_threshold(50_000)
    sys.setswitchinterval(0.001)
    # A stream that the caller closed is None.
    sys.stdout, sys.stderr = (stream or open(os.devnull, "w") for stream in (sys.stdout, sys.stderr))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        if sys.platform == "win32" or not importlib.util.find_spec("termios"):
            raise UnavailableError("platform", "Windows is not supported. Install and run it under WSL 2.")
        status = cli.main(prog_name="reviewagent", standalone_mode=False) or 0
        sys.stdout.flush()
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "reviewagent"
        status = _fail(InputError("usage", f"{error.format_message()} See `{command} --help`."))
    except (click.Abort, KeyboardInterrupt):
        status = _fail(CancelledError())
    except ReviewAgentError as error:
        status = _fail(error)
    except BrokenPipeError:
        _discard_stdout()
        status = 1
    except OSError as error:
        status = _fail(
            UnavailableError("system", f"{error}. Check permissions and free disk space, and try again.")
        )
    except Exception as error:
        if os.environ.get("REVIEWAGENT_DEBUG"):
            raise
        message = (
            f"reviewagent failed unexpectedly ({error!r}). Set REVIEWAGENT_DEBUG=1 for a traceback to report."
        )
        status = _fail(UnavailableError("internal", message))
    gc.freeze()  # or Python would search all that was imported for garbage before it exits
    sys.exit(status)


def _fail(error: ReviewAgentError) -> int:
    from reviewagent.cli.output import report_failure

    try:
        sys.stdout.flush()
        return report_failure(error, as_json="--json" in sys.argv[1:])
    except OSError:
        _discard_stdout()  # it is a closed pipe, or a file on a full disk
        return report_failure(error, as_json=False)


def _discard_stdout() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
