"""Timings and accuracy studies, run by hand from the checkout: `python -m benchmarks.NAME`."""
