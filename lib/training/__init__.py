"""Splits, batches, losses and the one training loop."""
