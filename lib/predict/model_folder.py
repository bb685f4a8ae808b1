"""The model folder: all that prediction needs, to be copied to any machine. docs/formats.md describes it."""

import shutil
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path
from typing import Any

from ..config import Settings, make_settings
from ..data.catalogue import Entry, Vocabulary
from ..data.declarations import Declarations
from ..data.recording import GRAPH
from ..data.video import Pair, Video
from ..errors import InputError
from ..io.declarations import read_declarations, write_declarations
from ..io.files import atomic, read_json, write_json
from ..pose.columns import Inputs
from .decode import ALL_LABS, Decoder, Threshold, Thresholds

FORMAT = 3
IN_FORMAT_2 = {"mend_identities": False, "partner_dropout": 0}  # what held before these were settings
STORED_STAGES = ("pose", "features", "network", "training", "decoding")


@dataclass(frozen=True)
class TrainingData:
    """What the model learnt from: the defaults for recordings without a whitelist, and the grounds for warnings."""

    whitelists: dict[str, list[str]]  # by lab
    skeletons: list[list[str]]  # each as its virtual nodes
    body_length_cm: list[float]  # lowest, highest
    missing_share: list[float]
    tracks: list[str]  # digests of the raw points
    parts: list[list[str]] = field(default_factory=list)  # the tracked parts of each skeleton
    # By lab, and only for actions that some animal was never scored for: for each role, whether it was.
    roles: dict[str, dict[str, dict[str, bool]]] = field(default_factory=dict)
    landmarks: dict[str, list[str]] = field(default_factory=dict)  # by action: those that all its videos had


@dataclass(frozen=True)
class Verdict:
    """How far one behaviour's reported bouts can be trusted, by their agreement with held-out labels.

    A ratio is predicted over labelled, and r is Pearson's, over recordings. A figure is None where it is undefined.
    """

    caution: str = ""
    at_chance: bool = False  # its measures are NA
    bouts: int | None = None
    recordings: int | None = None  # with a labelled bout
    f1: float | None = None
    chance_f1: float | None = None  # of as many predicted frames, placed at random
    time_ratio: float | None = None
    time_r: float | None = None
    count_ratio: float | None = None
    count_r: float | None = None
    latency_bias_s: float | None = None  # predicted less labelled, in the mean
    latency_r: float | None = None


@dataclass(frozen=True)
class Member:
    """One network, and the boosted trees that join it for some actions."""

    settings: Settings
    inputs: Inputs
    weights: Path
    view: int = 0  # in which it sees a pair, where the members share the views
    trees: Path | None = None
    tree_shares: dict[str, float] = field(default_factory=dict)  # of each action's probability

    def to_json(self) -> dict[str, Any]:
        files = {"weights": self.weights.name, "trees": self.trees and self.trees.name}
        return vars(self) | files | {"settings": _stored(self.settings), "inputs": self.inputs.to_json()}

    @staticmethod
    def from_json(stored: dict[str, Any], folder: Path) -> "Member":
        inputs = Inputs.from_json(stored["inputs"])
        if unknown := [name for name in inputs.stored if name not in inputs.known]:
            cause = f"takes the feature {unknown[0]}, which this release does not compute"
            raise InputError(folder / "model.json", cause, "Install the release that made it, or a later one.")
        return Member(
            settings=_settings(stored["settings"]),
            inputs=inputs,
            weights=folder / Path(stored["weights"]).name,
            view=int(stored["view"]),
            trees=folder / Path(stored["trees"]).name if stored["trees"] else None,
            tree_shares={action: float(share) for action, share in stored["tree_shares"].items()},
        )


@dataclass(frozen=True)
class Model:
    settings: Settings  # those of pose and decoding apply; each member has its own for the rest
    members: list[Member]
    vocabulary: Vocabulary
    decoder: Decoder
    declarations: Declarations
    data: TrainingData
    verdicts: dict[str, dict[str, Verdict]] = field(default_factory=dict)  # by lab and action

    @property
    def thresholds(self) -> Thresholds:
        return self.decoder.reported

    def verdict(self, lab: str, action: str) -> Verdict:
        return self.verdicts.get(lab, self.verdicts.get(ALL_LABS, {})).get(action, Verdict())

    def whitelist(self, video: Video) -> list[str]:
        """The video's own; or else all that its lab scored in training, or that any lab did."""
        trained = self.data.whitelists
        return video.whitelist or trained.get(video.lab) or sorted(set().union(*trained.values()))

    def listed(self, entry: Entry) -> dict[Pair, list[str]]:
        """What a submission predicts: the whitelist, less the actions that the video's lab never showed."""
        video = replace(entry.video, whitelist=self.whitelist(entry.video))
        return replace(entry, video=video).scored_actions(self.thresholds.of(video.lab))

    def has_learnt_role(self, video: Video, pair: Pair, action: str) -> bool:
        """Where only the resident's attacks were scored, nothing taught the network to tell who attacks."""
        roles = self.data.roles.get(video.lab, self.data.roles.get(ALL_LABS, {})).get(action)
        return roles is None or next((roles[role] for role in roles_of(video, pair[0]) if role in roles), False)


def roles_of(video: Video, animal: int) -> list[str]:
    """The role that the lab gave an animal, if any, and then its number, which is a role too."""
    named = video.columns.get(f"mouse{animal}_role", "").casefold()
    return [named] * bool(named) + [f"mouse{animal}"]


def write_model(folder: Path, model: Model) -> None:
    with atomic(folder) as temporary:
        temporary.mkdir()
        members = [_copied(member, i, temporary).to_json() for i, member in enumerate(model.members)]
        write_declarations(temporary, model.declarations)
        description = {"format": FORMAT, "settings": _stored(model.settings), "members": members}
        parts = {"vocabulary": model.vocabulary, "thresholds": model.thresholds, "data": model.data}
        parts |= {"submission_thresholds": model.decoder.submitted, "exclusive": model.decoder.exclusive}
        parts |= {"verdicts": model.verdicts}
        write_json(temporary / "model.json", description | parts)


def _copied(member: Member, number: int, folder: Path) -> Member:
    weights = shutil.copyfile(member.weights, folder / f"member_{number}.safetensors")
    trees = member.trees and shutil.copyfile(member.trees, folder / f"trees_{number}.safetensors")
    return replace(member, weights=weights, trees=trees)


def _without_numbered_tail(declarations: Declarations) -> Declarations:
    """Under format 2, points such as `tail3` never stood for the tail's tip or midpoint unless they were declared."""
    numbered = [f"tail{joint}{number}" for joint in ("", "_", "-", " ") for number in range(20)]
    declared = {name.casefold() for name in declarations.body_parts.values()}
    ignored = [name for name in numbered if name not in declared]
    return replace(declarations, ignored_body_parts=declarations.ignored_body_parts + ignored)


def _members_of_format_2(stored: dict[str, Any]) -> list[dict[str, Any]]:
    """It had one list of features for all members, of which the sightings were for those that asked for them."""
    graph = [name for name in stored["features"] if name.split(".")[1] in GRAPH]
    flat = stored["features"][len(graph) :]
    members = []
    for member in stored["members"]:
        own = [name for name in flat if member["settings"]["sightings"] or not name.startswith("sighted_")]
        members.append(member | {"inputs": {"graph": graph, "flat": own}, "view": 0, "trees": None, "tree_shares": {}})
    return members


def _stored(settings: Settings) -> dict[str, Any]:
    """A model is shared; its maker's paths are not."""
    return settings.of(*STORED_STAGES) | {"init": Path(settings.init).name}


def read_model(folder: Path) -> Model:
    path = folder / "model.json"
    for needed in (path, folder / "dataset.toml"):
        if not needed.is_file():
            raise InputError(needed, "no such file", "Give the whole folder WORK/model that stage 4 writes.")
    stored = read_json(path)
    try:
        if stored["format"] not in range(2, FORMAT + 1):
            cause = f"is of model format {stored['format']}, and this release reads formats 2 to {FORMAT}"
            raise InputError(path, cause, "Install the release that made it, or a later one.")
        declarations = read_declarations(folder)
        if stored["format"] == 2:
            declarations = _without_numbered_tail(declarations)
            stored = _from_format_2(stored) | {"members": _members_of_format_2(stored)}
        members = [Member.from_json(member, folder) for member in stored["members"]]
        settings = _settings(stored["settings"])
        vocabulary = Vocabulary(**stored["vocabulary"])
        verdicts = stored["verdicts"]
        return Model(
            settings=settings,
            members=members,
            vocabulary=vocabulary,
            decoder=Decoder(
                settings=settings,
                undirected=vocabulary.undirected,
                reported=_thresholds(stored["thresholds"]),
                submitted=_thresholds(stored["submission_thresholds"]),
                exclusive={lab: [(a, b, same) for a, b, same in own] for lab, own in stored["exclusive"].items()},
            ),
            declarations=declarations,
            data=TrainingData(**stored["data"]),
            verdicts={lab: {action: Verdict(**own[action]) for action in own} for lab, own in verdicts.items()},
        )
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(path, f"is damaged ({error!r})", "Copy the whole model folder again.") from error


def _settings(stored: dict[str, Any]) -> Settings:
    return make_settings(changes=IN_FORMAT_2 | stored)


def _thresholds(stored: dict[str, Any]) -> Thresholds:
    def by_action(own: dict[str, list[float]]) -> dict[str, Threshold]:
        return {action: Threshold(*map(float, values)) for action, values in own.items()}

    return Thresholds(by_action(stored["pooled"]), {lab: by_action(own) for lab, own in stored["labs"].items()})


def _from_format_2(stored: dict[str, Any]) -> dict[str, Any]:
    """It had one decoding for all actions and uses. A pair's actions were all exclusive in a lab, or none was."""
    data, thresholds = dict(stored["data"]), stored["thresholds"]
    for own in (thresholds["pooled"], *thresholds["labs"].values()):
        for values in own.values():
            values += [stored["settings"]["smooth_s"], stored["settings"]["merge_gap_s"]]
    overlapping = data.pop("overlapping_labs")
    all_actions = [[*two, True] for two in combinations(sorted(stored["vocabulary"]["actions"]), 2)]
    exclusive = {lab: [] if lab in overlapping else all_actions for lab in stored["vocabulary"]["labs"]}
    exclusive[ALL_LABS] = [] if overlapping else all_actions
    return stored | {"data": data, "submission_thresholds": thresholds, "exclusive": exclusive, "verdicts": {}}
