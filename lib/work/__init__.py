"""The work folder: artifacts, their keys, and running in parallel."""
