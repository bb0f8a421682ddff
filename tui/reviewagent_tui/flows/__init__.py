"""What each command does: ask the person, call the service, and say how it went."""

from collections.abc import Awaitable, Callable

from reviewagent_tui.flows import deciding, looking, reworking, starting
from reviewagent_tui.screen import ReviewScreen

FLOWS: dict[str, Callable[[ReviewScreen], Awaitable[None]]] = {
    "task": starting.give_task,
    "failing_test": starting.fix_failing_test,
    "scan": starting.fix_scan_finding,
    "open": starting.open_change,
    "cancel": starting.cancel,
    "approve": deciding.approve,
    "reject": deciding.reject,
    "waive": deciding.waive,
    "undo": deciding.undo,
    "verify": deciding.verify,
    "mark_reviewed": reworking.mark_reviewed,
    "toggle_hunk": reworking.toggle_hunk,
    "keep_hunks": reworking.keep_hunks,
    "edit": reworking.edit,
    "comment": reworking.comment,
    "revise": reworking.revise,
    "compare": looking.compare,
    "help": looking.show_help,
}
