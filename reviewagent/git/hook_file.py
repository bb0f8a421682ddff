"""Install our pre-commit hook in front of git, keeping one that is already there."""

from __future__ import annotations

import os
import re
import shlex
import sys
from pathlib import Path

from reviewagent.errors import RefusedError
from reviewagent.git.repository import Repository

_MARK = "# Written by `reviewagent hook install`. `reviewagent hook uninstall` puts back what was here."
_KEPT = "pre-commit.before-reviewagent"
_SCRIPT = """\
#!/bin/sh
{mark}
earlier="$(dirname "$0")/{kept}"
# The earlier hook goes first, since it may change what is staged. The pre-commit framework calls
# hooks that it has replaced, and must not be called back.
if [ -x "$earlier" ] && [ -z "${{PRE_COMMIT_RUNNING_LEGACY:-}}" ]; then
    {run_earlier} || exit
fi
python={python}
[ -x "$python" ] && exec "$python" -P -m reviewagent hook
exec reviewagent hook
"""


def _hook_path(repository: Repository) -> Path:
    # The last value is our own, with which every git command that we run turns hooks off.
    configured = repository.git.fields("config", "-z", "--type=path", "--get-all", "core.hooksPath")[:-1]
    folder = repository.root / configured[-1] if configured else repository.common_dir / "hooks"
    if folder.exists() and not folder.is_dir():
        raise RefusedError("hooks-off", f"core.hooksPath is {folder}, which turns hooks off. Unset it first.")
    return folder / "pre-commit"


def _is_ours(path: Path) -> bool:
    return path.is_file() and _MARK.encode() in path.read_bytes()


def install(repository: Repository) -> tuple[Path, bool]:
    """The hook's path, and whether an earlier hook now runs before it."""
    hook = _hook_path(repository)
    kept = hook.with_name(_KEPT)
    is_foreign = os.path.lexists(hook) and not _is_ours(hook)
    if is_foreign and os.path.lexists(kept):
        raise RefusedError(
            "hook-in-the-way", f"Both {hook} and {kept} exist. Remove the one that you do not need."
        )
    earlier = hook if is_foreign else kept
    shell = (
        re.match(rb"#! ?\S*/(?:env )?(sh|bash|dash|zsh)\s*\n", earlier.read_bytes())
        if earlier.is_file()
        else None
    )
    # Some hooks, such as husky's, find their work by their own name, so a shell script keeps that.
    run_earlier = (
        f"""{shell[1].decode()} -c '. "$(dirname "$0")/{_KEPT}"' "$0" "$@\"""" if shell else '"$earlier" "$@"'
    )
    hook.parent.mkdir(parents=True, exist_ok=True)
    draft = hook.with_name("pre-commit.draft")
    draft.write_text(
        _SCRIPT.format(mark=_MARK, kept=_KEPT, run_earlier=run_earlier, python=shlex.quote(sys.executable))
    )
    draft.chmod(0o755)
    if is_foreign:
        hook.rename(kept)
    draft.replace(hook)
    return hook, os.path.lexists(kept)


def uninstall(repository: Repository) -> tuple[Path, bool]:
    """The hook's path, and whether an earlier hook is back in it."""
    hook = _hook_path(repository)
    kept = hook.with_name(_KEPT)
    if not _is_ours(hook):
        raise RefusedError("no-hook", f"{hook} is not reviewagent's hook, so nothing was changed.")
    if os.path.lexists(kept):
        kept.replace(hook)
        return hook, True
    hook.unlink()
    return hook, False
