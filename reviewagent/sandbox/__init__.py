"""Where candidate code runs."""
