"""From a recording to each action's probability in each of the video's own frames."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import groupby, product
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..config import Settings
from ..data.catalogue import Entry, Vocabulary
from ..data.recording import Recording
from ..data.video import Pair
from ..errors import InputError
from ..io.tensors import read_tensors
from ..model import Network
from ..pose.features import STRETCH, Features
from ..training import hardware
from ..training.assembly import build_network
from ..training.augment import MIRRORED, SWAPPED, Views
from ..training.loss import to_probabilities
from ..training.trees import read_forests
from ..work.parallel import side_by_side, worker_count
from .model_folder import Member

MARGIN = 8  # the outer 1/8 at each end of a window is context only
CPU_STEPS = 2048  # at a time: what fits the processor's cache
LONG_FRAMES = 50_000  # in a longer video, each animal's motion gets a core

Rows = Callable[[int, int], np.ndarray]  # from a first step and a stop to stored features


class Question(NamedTuple):
    """What is asked about one pair."""

    actions: list[str]
    ids: list[int]
    is_self: bool
    stored_view: int = 0  # in which the rows come


class Ensemble:
    """Members that were trained together, and so share their settings and features."""

    def __init__(self, members: list[Member], vocabulary: Vocabulary, machine: Settings) -> None:
        self.members, self.vocabulary = members, vocabulary
        self.settings, self.inputs, self.tree_shares = members[0].settings, members[0].inputs, members[0].tree_shares
        self.device = hardware.find_device(machine)
        self.dtype, self.views = hardware.compute_type(self.device, machine), Views(self.inputs, self.device)
        self.networks = [self._network(member) for member in members]
        self.forests = [read_forests(member.trees, self.inputs) if member.trees else {} for member in members]
        self.workers = worker_count(machine)

    def _network(self, member: Member) -> Network:
        network = build_network(self.settings, self.inputs, self.vocabulary)
        try:
            network.load_state_dict(read_tensors(member.weights)[0])
        except RuntimeError as error:
            cause = "its weights do not fit the model's description"
            raise InputError(member.weights, cause, "Copy the whole model folder again.") from error
        return network.eval().to(self.device, self.dtype)

    def by_step(self, rows: Rows, steps: int, question: Question) -> np.ndarray:
        """[2, actions, steps]: the mean of the networks, and that of the trees (or the network, where there are none).

        Windows overlap, and each step is read from the middle of one. A long video's stretches run side by side.
        """
        torch.set_num_threads(1)  # videos run side by side too, and a result must not depend on how many do
        window = min(max(self.settings.prediction_window, self.settings.window), steps)
        margin = window // MARGIN
        hop = window - 2 * margin
        starts = (torch.arange(0, steps, hop) - margin).clamp(0, steps - window)
        stretches = starts.split(max(STRETCH // hop, 1))
        by_window = torch.cat(side_by_side(partial(self._stretch, rows, window, question), stretches, self.workers))
        step = torch.arange(steps)
        return by_window[step // hop, step - starts[step // hop]].permute(1, 2, 0).numpy()

    def of_stored(self, rows: np.ndarray, question: Question) -> np.ndarray:
        """`by_step` of features that are already computed."""
        return self.by_step(lambda first, stop: rows[first:stop], len(rows), question)

    def _passes(self, question: Question) -> list[tuple[int, int, np.ndarray]]:
        """Each as a member, a view, and a weight for each action. Without `mirror_views`, members share the views."""
        undirected = np.isin(question.actions, self.vocabulary.undirected) & (not question.is_self)
        views = [0, MIRRORED, SWAPPED, SWAPPED + MIRRORED] if undirected.any() else [0, MIRRORED]
        if self.settings.mirror_views:
            passes = list(product(range(len(self.members)), views))
        else:  # swapped roles say nothing of a directed action
            shared = views if undirected.all() else views[:2]
            passes = [(i, member.view % len(shared)) for i, member in enumerate(self.members)]
        counts = np.array([undirected | (view < SWAPPED) for _, view in passes], np.float32)
        return [(*each, weights) for each, weights in zip(passes, counts / counts.sum(axis=0))]

    @torch.inference_mode()
    def _stretch(self, rows: Rows, window: int, question: Question, starts: Tensor) -> Tensor:
        """[windows, T, 2, actions]"""
        torch.set_num_threads(1)  # each thread has its own number
        stored = rows(int(starts[0]), int(starts[-1]) + window)
        index = starts[:, None] - starts[0] + torch.arange(window)
        on_device = torch.tensor(stored, device=self.device)
        batches = index.to(self.device).split(max(CPU_STEPS // window, 1) if self.device.type == "cpu" else STRETCH)
        total = torch.zeros((*index.shape, 2, len(question.actions)))
        for member, view, weights in self._passes(question):
            found = torch.cat([self._network_pass(member, view, on_device, batch, question) for batch in batches])
            found = found.cpu()[:, :, None].repeat(1, 1, 2, 1)
            for i, action in enumerate(question.actions):
                if weights[i] and self.tree_shares.get(action) and (forest := self.forests[member].get(action)):
                    by_step = forest.probabilities(stored, self.inputs, view ^ question.stored_view)
                    found[:, :, 1, i] = torch.from_numpy(by_step)[index]
            total += found * torch.from_numpy(weights)
        return total

    def _network_pass(self, member: int, view: int, stored: Tensor, index: Tensor, question: Question) -> Tensor:
        """Stored rows [steps, columns] and the windows' steps [B, T] -> [B, T, actions]."""
        first, last = int(index[0, 0]), int(index[-1, -1])
        features = self.views(
            stored[None, first : last + 1], index.new_tensor([view ^ question.stored_view]), self.dtype
        )
        if question.is_self and self.settings.partner_dropout:
            features = self.views.without_lost_partner(features)
        lab, agent, target = question.ids
        ids = index.new_tensor([[lab, agent, target] if view < SWAPPED else [lab, target, agent]])
        network = self.networks[member]
        logits = network.logits(network.tokens(features)[0, index - first], ids.expand(len(index), -1))
        outputs = [self.vocabulary.actions.index(action) for action in question.actions]
        return to_probabilities(logits[..., outputs].float(), self.settings)


def blended(by_step: np.ndarray, actions: list[str], tree_shares: Mapping[str, float]) -> np.ndarray:
    """`Ensemble.by_step` -> [actions, steps]"""
    shares = np.array([[tree_shares.get(action, 0.0)] for action in actions], np.float32)
    return (1 - shares) * by_step[0] + shares * by_step[1]


def at_frames(by_step: np.ndarray, start: int, stop: int, steps_a_frame: float) -> np.ndarray:
    """[actions, steps] -> [actions, stop - start]"""
    times = (np.arange(start, stop) + 0.5) * steps_a_frame - 0.5
    return np.array([np.interp(times, np.arange(len(row)), row) for row in by_step], np.float32)


class Predictor:
    """The mean of a model's members."""

    def __init__(self, members: list[Member], vocabulary: Vocabulary, machine: Settings) -> None:
        self.vocabulary, self.count = vocabulary, len(members)
        self.workers = worker_count(machine)
        together = groupby(members, key=lambda member: (member.settings, member.inputs, member.tree_shares))
        self.ensembles = [Ensemble(list(group), vocabulary, machine) for _, group in together]

    def probabilities(self, entry: Entry, recording: Recording, wanted: dict[Pair, list[str]]) -> Iterator[np.ndarray]:
        """float32 [frames] for each of `rows_of(wanted)`; 0 outside the window, and until both animals have come."""
        each = partial(side_by_side, workers=self.workers if entry.pose.frames > LONG_FRAMES else 1)
        features = [Features(recording, one.inputs, one.settings, each=each) for one in self.ensembles]
        for pair, actions in wanted.items():
            start, stop = entry.span(pair)
            question = Question(actions, self.vocabulary.ids(entry.video, pair), pair[0] == pair[1])
            result = np.zeros((len(actions), entry.pose.frames), np.float32)
            for ensemble, own in zip(self.ensembles, features):
                by_step = ensemble.by_step(partial(own.rows, entry.positions(pair)), own.steps, question)
                share = blended(by_step, actions, ensemble.tree_shares) * (len(ensemble.members) / self.count)
                result[:, start:stop] += at_frames(share, start, stop, ensemble.settings.rate / recording.fps)
            yield from result
