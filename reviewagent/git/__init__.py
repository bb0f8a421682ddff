"""Snapshots, patch import, diffs, merges and the writer."""
