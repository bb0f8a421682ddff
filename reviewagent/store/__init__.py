"""Candidates, the audit log and caches, in SQLite."""
