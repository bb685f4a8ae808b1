"""Which observation of a label file belongs to a recording."""

import re
from collections import defaultdict
from pathlib import PureWindowsPath

from ..console import warn
from ..data.labels import Clock, Labels
from ..io.tables import plain
from .identity import video_name
from .table import Row


class Observations:
    """A label file's observations, indexed by name, since one BORIS export may serve thousands of rows."""

    def __init__(self, observations: list[Labels]) -> None:
        self.all = observations
        self.by_id: dict[str, set[int]] = defaultdict(set)
        self.by_video: dict[str, set[int]] = defaultdict(set)
        for index, labels in enumerate(observations):
            for key in _keys(labels.name):
                self.by_id[key].add(index)
            for video in labels.videos:
                self.by_video[plain(video.name)].add(index)

    def choose(self, row: Row) -> Labels:
        """The one that the row names, or the file's only one, or the one whose video or id is the recording's name."""
        assert row.labels
        if not self.all:
            return Labels([], Clock.SECONDS)
        if asked := row.text("observation"):
            found = self._find(self.by_id, {plain(asked), ""})
            found = [labels for labels in found if labels.name == asked] or found
        else:
            found = self._find(self.by_video, _own_names(row)) or self._find(self.by_id, _own_names(row))
            if not found and len(self.all) == 1:
                _warn_if_of_another_video(row, self.all[0])
                found = self.all
        if len(found) != 1:
            listed = ", ".join(labels.name for labels in (found or self.all)[:10])
            cause = f"{len(found) or 'no'} observations of {row.labels.name} match {asked or video_name(row.pose)!r}"
            raise row.error(cause, f"Name the right one in the column `observation`, such as one of: {listed}.")
        return found[0]

    def _find(self, index: dict[str, set[int]], keys: set[str]) -> list[Labels]:
        return [self.all[position] for position in sorted({p for key in keys for p in index.get(key, ())})]


def is_of(row: Row, video: str) -> bool:
    return plain(video) in _own_names(row)


def _keys(name: str) -> set[str]:
    """An id is often a video's file name."""
    return {plain(name), plain(PureWindowsPath(name).stem)}


def _own_names(row: Row) -> set[str]:
    stem = row.pose.stem
    before_scorer = [stem[: scorer.start()] for scorer in re.finditer("DLC", stem)]
    return {plain(name) for name in (row.text("name"), video_name(row.pose), stem, *before_scorer)} - {""}


def _warn_if_of_another_video(row: Row, labels: Labels) -> None:
    if names := [video.name for video in labels.videos if video.name]:
        pairing = f"{row.labels} was scored on {names[0]!r}, but is paired with {row.pose.name}"
        warn(f"{pairing}. If that is right, put {labels.name!r} in the column `observation`.")
