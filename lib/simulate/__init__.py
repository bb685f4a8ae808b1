"""Simulated mice: a script of bouts, the motion that acts it out, a body, and a tracker's errors."""
