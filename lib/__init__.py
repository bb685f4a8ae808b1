"""Behaviour from the pose tracks of interacting rodents: who does what to whom, and when."""
