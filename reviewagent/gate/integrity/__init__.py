"""The `integrity` check: what running the tests cannot show."""
