"""The coding agent: its loop, its five tools and its model client."""
