"""The checks, and the one function that runs them all."""
