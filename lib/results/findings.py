"""All that is known of one recording, and which of it is reported."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from ..data.catalogue import Entry
from ..data.video import Video
from .series import Series, Tracked


@dataclass(frozen=True)
class Findings:
    video: Video
    expected: list[Series]  # blank: what gets a row even if nothing is known of it, with the reason in its note
    warnings: list[str]
    entry: Entry | None = None  # None: the recording cannot be used
    tracked: Tracked = field(default_factory=dict)
    labels: list[Series] = field(default_factory=list)
    predictions: list[Series] = field(default_factory=list)  # never by a network that learnt from these labels

    @property
    def window(self) -> tuple[int, int]:
        """The frames to analyse. One frame stands in where the recording's length is unknown."""
        return self.entry.window() if self.entry else (0, 1)

    def reported(self, prefer_labels: bool = True) -> list[Series]:
        """Each behaviour of each pair once, from the preferred source if that knows anything."""
        sources = self.predictions + self.labels if prefer_labels else self.labels + self.predictions
        ranked = sorted(self.expected + sources, key=lambda series: series.is_known)
        chosen = {series.key: series for series in ranked}
        return [chosen[key] for key in sorted(chosen)]

    def compared(self) -> list[tuple[Series, Series]]:
        """Labels and predictions of the same thing."""
        predicted = {series.key: series for series in self.predictions if series.is_known}
        return [(series, predicted[series.key]) for series in self.labels if series.key in predicted]

    def with_cautions(self, cautions: dict[str, str]) -> "Findings":
        """Note on each prediction why its behaviour is not to be trusted, if it is not."""
        noted = [replace(one, note=one.note or cautions.get(one.action, "")) for one in self.predictions]
        return replace(self, predictions=noted)


def recording_name(video: Video) -> str:
    return video.columns.get("name", str(video.id))


def animal_name(video: Video, animal: int) -> str:
    """The lab's name for a mouse, with its number if another has that name too."""
    if not (name := video.columns.get(f"mouse{animal}_name")):
        return f"mouse{animal}"
    names = [cell for column, cell in video.columns.items() if column.startswith("mouse") and column.endswith("_name")]
    return f"{name} (mouse{animal})" if names.count(name) > 1 else name


def animal_names(video: Video, animals: Iterable[int]) -> str:
    return " + ".join(animal_name(video, animal) for animal in animals)


def who(video: Video, series: Series) -> str:
    """Such as "resident", "resident to intruder" or, where either may act, "resident + intruder"."""
    return " to ".join(animal_names(video, side) for side in (series.actors, series.targets) if side)
