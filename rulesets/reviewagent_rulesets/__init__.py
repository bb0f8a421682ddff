"""The semgrep rules that ship with reviewagent."""
