"""The command line. It parses, renders and asks; the service decides."""
