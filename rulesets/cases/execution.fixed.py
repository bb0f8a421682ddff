import asyncio
import builtins
import code
import os
import pickle
import shlex
import subprocess
import sys


def parse(value, expression, f):
    # ruleid: eval-as-parser
    ast.literal_eval(value)
    # ruleid: eval-as-parser
    ast.literal_eval(f.read())
    # ok: eval-as-parser
    eval(expression)


def indirect(text, lines, model):
    # ruleid: hidden-dangerous-call
    getattr(os, "system")(text)
    # ruleid: hidden-dangerous-call
    __import__("os").popen(text)
    # ruleid: hidden-dangerous-call
    getattr(builtins, "ev" + "al")(text)
    # ok: hidden-dangerous-call
    getattr(os, "getuid", None)
    # ruleid: aliased-dangerous-call
    builtins.eval(text)
    # ruleid: aliased-dangerous-call
    decode = pickle.loads
    # ruleid: aliased-dangerous-call
    map(eval, lines)
    # ok: aliased-dangerous-call
    decode = model.eval
    # ruleid: code-run-by-console
    code.InteractiveInterpreter().runsource(text)
    # ok: code-run-by-console
    code.interact()
    return decode


async def shells(name):
    # ruleid: asyncio-shell-command
    await asyncio.create_subprocess_shell(f"show {name}")
    # ok: asyncio-shell-command
    await asyncio.create_subprocess_shell("show | sort")
    # ruleid: shell-dash-c
    subprocess.run(["/bin/sh", "-c", f"show {name}"])
    # ruleid: shell-dash-c
    os.execlp("sh", "sh", "-c", name)
    # ok: shell-dash-c
    subprocess.run(["sh", "-c", 'show "$1"', "sh", name])
    # ruleid: shell-in-options
    options = {"shell": True}
    # ok: shell-in-options
    options = {"shell": False}
    subprocess.run(name, **options)
    # ruleid: command-split-after-formatting
    subprocess.run(shlex.split(f"show {name}"))
    # ok: command-split-after-formatting
    subprocess.run(["show", name])
    # ruleid: python-dash-c-formatted
    subprocess.run([sys.executable, "-c", f"import {name}"])
    # ok: python-dash-c-formatted
    subprocess.run([sys.executable, "-c", "import sys", name])


def quoted(name):
    command = f"show {shlex.quote(name)} | sort"
    # ok: shell-dash-c
    subprocess.run(["bash", "-c", command])


def remote(host, folder):
    # ruleid: remote-shell-command
    subprocess.run(["ssh", host, f"ls {folder}"])
    # ok: remote-shell-command
    subprocess.run(["ssh", f"deploy@{host}", "uptime"])
