"""How good a model is: the metric, held-out scores and their intervals."""
