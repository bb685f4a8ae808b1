"""The probabilities that stage 4 works on: one training's, or the mean of several and of other people's models."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from ..console import progress, say
from ..data.catalogue import Catalogue, Entry, Vocabulary
from ..data.video import PairAction
from ..errors import InputError
from ..io.files import checksum, map_array, read_json
from ..io.probabilities import probability_files, probability_writer, read_probabilities, video_ids
from ..io.tables import write_table
from ..predict.decode import rows_of
from ..work.runs import Probabilities, Training

FOLD_COLUMNS = ["video_id", "start_frame", "stop_frame", "fold"]


@dataclass(frozen=True)
class Blend:
    trainings: list[Training]
    outside: list[Path] = field(default_factory=list)  # each is a file of probabilities, or a folder of them
    weight: int = 1  # of the trainings together; each outside member has 1

    def held_out_videos(self) -> set[int]:
        """Those that every training held out or, without any, that an outside member has."""
        if self.trainings:
            return set.intersection(*(set(read_json(training.record)["held_out"]) for training in self.trainings))
        return video_ids([file for member in self.outside for file in probability_files(member, "train")])

    def held_out(self, entry: Entry, vocabulary: Vocabulary) -> np.ndarray:
        """float32 [rows, frames], for the video's scored actions that the vocabulary has.

        Trainings weigh by their number of members, as they do in the finished model.
        """
        scored, several = entry.scored_actions(vocabulary.actions), len(self.trainings) > 1
        weights = [len(read_json(training.record)["members"]) if several else 1 for training in self.trainings]
        mean = np.zeros((len(rows_of(scored)), entry.pose.frames), np.float32)
        for training, weight in zip(self.trainings, weights) if scored else ():
            stored = np.concatenate([map_array(training.held_out(entry, pair)) for pair in scored], dtype=np.float32)
            mean += stored * np.float32(weight / sum(weights))
        return self.with_outside(mean, entry, rows_of(scored), "train")

    def with_outside(self, own: np.ndarray, entry: Entry, rows: list[PairAction], split: str) -> np.ndarray:
        """The mean of the trainings' probabilities and the outside members', each of which counts where it has any."""
        if not self.outside:
            return own
        total, weights = own * self.weight, np.full(own.shape, self.weight, np.float32)
        for member in self.outside:
            theirs = read_probabilities(probability_files(member, split), entry.video.id, rows, entry.pose.frames)
            total += np.nan_to_num(theirs)
            weights += ~np.isnan(theirs)
        return total / np.maximum(weights, 1)

    def check_outside(self, entries: dict[str, list[Entry]]) -> bool:
        """Say what each outside member has of the "train" and "test" videos. Does any have a test video?"""
        totals = Counter[str]()
        for member in self.outside:
            ids = {split: video_ids(probability_files(member, split)) for split in entries}
            own = Counter(split for split in entries for entry in entries[split] if entry.video.id in ids[split])
            if not own:
                raise InputError(member, "has no video of this data set", "Check its video_id column.")
            shares = [f"{own[split]} of {len(entries[split])}" for split in ("train", "test")]
            say(f"{member}: {shares[0]} labelled videos, {shares[1]} test videos")
            totals += own
        if not totals["train"]:
            remedy = "Also give its held-out probabilities, which choose the blend's thresholds."
            raise InputError(self.outside[0], "has only test videos", remedy)
        return totals["test"] > 0

    def checksums(self) -> list[list[str]]:
        return [[checksum(file) for file in probability_files(member, "train")] for member in self.outside]


def write_held_out(training: Training, catalogue: Catalogue, out: Probabilities) -> None:
    """The held-out probabilities, and the table of the folds that they come from."""
    blend, vocabulary = Blend([training]), Vocabulary.of(catalogue)
    held_out = blend.held_out_videos()
    entries = [entry for entry in catalogue.labelled if entry.video.id in held_out]
    write_table(pd.DataFrame(read_json(training.record)["folds"], columns=FOLD_COLUMNS), out.folds)
    with probability_writer(out.held_out) as write:
        for entry in progress(entries, "held-out probabilities", len(entries)):
            write(entry.video.id, rows_of(entry.scored_actions(vocabulary.actions)), blend.held_out(entry, vocabulary))
    out.seal()
