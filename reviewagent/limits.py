"""Sizes beyond which a change is refused. Each is far above anything that a person would review."""

MOST_FILES = 5000
MOST_BYTES = 100 * 2**20
