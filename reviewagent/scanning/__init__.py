"""Security scans with bandit and semgrep: findings, what a change adds to them, fixes and SARIF."""
