"""What a data set says about one video."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import permutations
from typing import Any, NamedTuple

Pair = tuple[int, int]  # agent and target, as mouse numbers; the same number twice for an action on oneself
PairAction = tuple[Pair, str]  # one action of one pair, which has one row in an array of labels or probabilities


@dataclass(frozen=True)
class Landmark:
    """A fixed thing in the arena, in pixels: a point, a circle, or a zone with three or more corners."""

    name: str
    points: list[list[float]]  # each is x, y
    radius: float = 0.0

    def in_cm(self, px_per_cm: float) -> "Landmark":
        return Landmark(self.name, [[x / px_per_cm, y / px_per_cm] for x, y in self.points], self.radius / px_per_cm)


class Correction(NamedTuple):
    """One row of a review: a stretch that was watched for a behaviour of a pair, or a bout that was seen in it."""

    agent: int
    target: int
    action: str
    start: int
    stop: int  # exclusive
    is_bout: bool = False
    is_chosen_by_model: bool = False

    @property
    def pair(self) -> Pair:
        return self.agent, self.target


@dataclass(frozen=True)
class Video:
    id: int
    lab: str
    split: str  # "train" or "test"
    fps: float
    px_per_cm: float | None = None  # None: take the scale from the body length
    whitelist: list[str] = field(default_factory=list)  # "mouse1,mouse2,sniff" or "mouse1,self,rear", as written
    subjects: dict[str, str] = field(default_factory=dict)  # mouse number -> the animal's id in its lab
    window: list[int | None] = field(default_factory=lambda: [None, None])  # the frames to analyse: start, stop
    scored: list[list[int]] = field(default_factory=list)  # [start, stop) of the time that was scored; empty: all
    training_only: list[list[int]] = field(default_factory=list)  # scored time that a model chose: no fair sample
    unwatched: dict[str, list[list[int]]] = field(default_factory=dict)  # see `unwatched_spans`; by whitelist entry
    corrections: list[Correction] = field(default_factory=list)  # from `review`; a later one overrules an earlier
    is_model_labelled: bool = False  # a model wrote its labels, so they may train but never score
    landmarks: list[Landmark] = field(default_factory=list)
    part_sources: dict[str, str] = field(default_factory=dict)  # name in the tracking file -> name in the lab's own
    columns: dict[str, str] = field(default_factory=dict)  # names, group and the user's own; never a model's input

    @staticmethod
    def from_json(values: dict[str, Any]) -> "Video":
        landmarks = [Landmark(**landmark) for landmark in values["landmarks"]]
        corrections = [Correction(*correction) for correction in values["corrections"]]
        return replace(Video(**values), landmarks=landmarks, corrections=corrections)

    def landmarks_in_cm(self, px_per_cm: float) -> tuple[Landmark, ...]:
        return tuple(landmark.in_cm(px_per_cm) for landmark in self.landmarks)

    def scored_actions(self) -> dict[Pair, list[str]]:
        return parse_whitelist(self.whitelist)

    def unwatched_spans(self, pair: Pair, action: str) -> list[list[int]]:
        """The time in which nobody looked for this behaviour, though others were scored: it was named later."""
        return self.unwatched.get(whitelist_entry(pair, action), [])

    def reviewed_spans(self, pair: Pair, action: str) -> list[list[int]]:
        return [[one.start, one.stop] for one in self.corrections if (one.pair, one.action) == (pair, action)]


def parse_whitelist(entries: list[str]) -> dict[Pair, list[str]]:
    """The actions of each pair, sorted. Some labs' entries carry stray quotes. Raises ValueError on other forms."""
    return {pair: list(actions) for pair, actions in _parsed(tuple(entries)).items()}


@lru_cache(maxsize=1000)  # a study has few different ones, and each is asked for often
def _parsed(entries: tuple[str, ...]) -> dict[Pair, list[str]]:
    actions: dict[Pair, set[str]] = {}
    for entry in entries:
        agent, target, action = (word.strip() for word in entry.split(",", 2))
        if "'" in agent + target:
            agent, target, action = (word.strip("'") for word in (agent, target, action))
        first = int(agent.removeprefix("mouse"))
        second = first if target == "self" else int(target.removeprefix("mouse"))
        actions.setdefault((first, second), set()).add(action)
    return {pair: sorted(actions[pair]) for pair in sorted(actions)}


def pair_names(pair: Pair) -> tuple[str, str]:
    """A pair as whitelists and submissions spell it."""
    return f"mouse{pair[0]}", "self" if pair[0] == pair[1] else f"mouse{pair[1]}"


def whitelist_entry(pair: Pair, action: str) -> str:
    return ",".join((*pair_names(pair), action))


def all_pairs(animals: list[int]) -> list[Pair]:
    """Every ordered pair; an animal that is alone pairs with itself."""
    return list(permutations(animals, 2)) or [(animal, animal) for animal in animals]
