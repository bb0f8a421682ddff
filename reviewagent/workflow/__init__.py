"""The steps behind the service: propose, verify, decide, write."""
