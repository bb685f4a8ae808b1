"""One module a command: read artifacts, call the parts, write."""
