"""The ways in which a patch is refused."""

from __future__ import annotations

from reviewagent.errors import InputError


def malformed(reason: str) -> InputError:
    return InputError("malformed-patch", f"{reason} Make the patch with `git diff` or `diff -u`.")


def cut_off(sign: str) -> InputError:
    return InputError("malformed-patch", f"The patch looks cut off: {sign}. Save or copy all of it again.")


def does_not_apply(reason: str) -> InputError:
    message = f"The patch does not apply: {reason}. Make it again from your current files."
    return InputError("patch-does-not-apply", message)


def already_applied(path: str) -> InputError:
    message = (
        f"The patch does not apply: its change to {path} is already in your files. "
        "Check it there with `review --working-tree`."
    )
    return InputError("patch-does-not-apply", message)


def escapes(path: str) -> InputError:
    message = f"The patch reaches outside the project's files ({path}), so it is refused. Remove that part."
    return InputError("patch-escapes", message)
