"""Compare models on a repository's own tasks, with the same agent and gate as `fix`."""
