"""Moved to series.py."""

from .series import Findings, animal_name, animal_names, recording_name, who

__all__ = ["Findings", "animal_name", "animal_names", "recording_name", "who"]
