"""From a recording to each action's probability in each of the video's own frames."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from ..config import Settings
from ..data.catalogue import Entry, Vocabulary
from ..data.recording import Recording
from ..data.video import Pair
from ..errors import InputError
from ..io.tensors import read_tensors
from ..model import Network
from ..pose.columns import FIXED_POINT
from ..pose.features import STRETCH, stored_features
from ..pose.motion import Motion, measure_motion
from ..training import hardware
from ..training.assembly import build_network
from ..training.augment import Views
from ..training.loss import to_probabilities

MARGIN = 8  # the outer 1/8 at each end of a window is context only
CPU_STEPS = 2048  # at a time: what fits the processor's cache


@dataclass(frozen=True)
class Member:
    settings: Settings
    network: Network


def _window(settings: Settings) -> int:
    return max(settings.prediction_window, settings.window)


class Predictor:
    """The mean of several networks, each over the views that its settings ask for."""

    def __init__(self, members: list[tuple[Settings, Path]], vocabulary: Vocabulary, machine: Settings) -> None:
        self.vocabulary, self.device = vocabulary, hardware.find_device(machine)
        self.dtype, self.views = hardware.compute_type(self.device, machine), Views(self.device)
        self.groups: dict[tuple[object, ...], list[Member]] = {}  # members that can share features and windows
        for settings, path in members:
            network = build_network(settings, vocabulary)
            try:
                network.load_state_dict(read_tensors(path)[0])
            except RuntimeError as error:
                cause = "its weights do not fit the model's description"
                raise InputError(path, cause, "Copy the whole model folder again.") from error
            member = Member(settings, network.eval().to(self.device, self.dtype))
            self.groups.setdefault((_window(settings), *settings.of("features").values()), []).append(member)

    def probabilities(
        self, entry: Entry, recording: Recording, wanted: dict[Pair, list[str]]
    ) -> Iterator[tuple[Pair, np.ndarray]]:
        """For each pair, float32 [its actions, frames]; 0 outside the window, and until both animals have appeared."""
        rates = {group[0].settings.rate for group in self.groups.values()}
        sightings = any(group[0].settings.sightings for group in self.groups.values())
        motions = {rate: measure_motion(recording, rate, sightings) for rate in rates}
        members = sum(len(group) for group in self.groups.values())
        for pair, actions in wanted.items():
            start, stop = entry.span(pair)
            result = np.zeros((len(actions), entry.pose.frames), np.float32)
            for group in self.groups.values():
                rate = group[0].settings.rate
                by_step = self._sum_by_step(group, motions[rate], entry, pair, actions) / members
                times = (np.arange(start, stop) + 0.5) * (rate / recording.fps) - 0.5
                for row, steps in zip(result, by_step):
                    row[start:stop] += np.interp(times, np.arange(len(steps)), steps)
            yield pair, result

    @torch.inference_mode()
    def _sum_by_step(
        self, group: list[Member], motion: Motion, entry: Entry, pair: Pair, actions: list[str]
    ) -> np.ndarray:
        """[actions, steps], summed over the members. Windows overlap, and each step is read from the middle of one."""
        settings, steps = group[0].settings, motion.axis.shape[1]
        window = min(_window(settings), steps)
        margin = window // MARGIN
        hop = window - 2 * margin
        starts = (torch.arange(0, steps, hop) - margin).clamp(0, steps - window)
        ids = torch.tensor([self.vocabulary.ids(entry.video, pair)], device=self.device)
        outputs = [self.vocabulary.actions.index(action) for action in actions]
        undirected = torch.tensor([action in self.vocabulary.undirected for action in actions], device=self.device)
        by_window = []
        for stretch in starts.split(max(STRETCH // hop, 1)):
            first, last = int(stretch[0]), int(stretch[-1]) + window
            rows = stored_features(motion, entry.positions(pair), first, last, settings)
            stored = torch.from_numpy(rows).to(self.device)
            for batch in (stretch - first).split(max(CPU_STEPS // hop, 1) if self.device.type == "cpu" else STRETCH):
                index = (batch[:, None] - batch[0] + torch.arange(window)).to(self.device)
                part = stored[None, batch[0] : batch[-1] + window]
                by_window.append(self._sum_by_window(group, part, index, ids, outputs, undirected))
        step = torch.arange(steps)
        return torch.cat(by_window).cpu()[step // hop, step - starts[step // hop]].T.numpy()

    def _sum_by_window(
        self,
        group: list[Member],
        stored: torch.Tensor,
        index: torch.Tensor,
        ids: torch.Tensor,
        outputs: list[int],
        undirected: torch.Tensor,
    ) -> torch.Tensor:
        """Stored rows [1, steps, columns] and the windows' steps [B, T] -> [B, T, actions]."""
        total = torch.zeros((*index.shape, len(outputs)), device=self.device)
        all_views = [0, 1, 2, 3] if undirected.any() else [0, 1]
        for view in all_views if any(member.settings.mirror_views for member in group) else [0]:
            features = (
                self.views(stored, ids.new_tensor([view]), self.dtype) if view else stored.to(self.dtype) / FIXED_POINT
            )
            view_ids = (ids if view < 2 else ids[:, [0, 2, 1]]).expand(len(index), -1)
            share = torch.where(undirected, 1 / 4, (view < 2) / 2)  # swapped roles say nothing of a directed action
            for member in group:
                if member.settings.mirror_views or view == 0:
                    logits = member.network.logits(member.network.tokens(features)[0, index], view_ids)
                    probabilities = to_probabilities(logits[..., outputs].float(), member.settings)
                    total += probabilities * share if member.settings.mirror_views else probabilities
        return total
