"""Advice: where a reviewer should look. It never blocks, and never delays the verdict."""
