"""Project policy, which comes from the base tree, and user settings, which a repository cannot set."""
