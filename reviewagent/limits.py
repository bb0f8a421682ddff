"""Sizes beyond which a change is refused. Each is far above anything that a person would review."""

MOST_FILES = 5000
MOST_BYTES = 100 * 2**20
# Of the work tree: what git neither tracks nor ignores.
MOST_UNTRACKED_BYTES = 2 * 2**30
