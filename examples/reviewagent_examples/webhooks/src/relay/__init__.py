"""Pass signed webhooks on to their subscribers."""
