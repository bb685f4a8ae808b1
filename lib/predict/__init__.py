"""From a model folder and a recording to bouts."""
