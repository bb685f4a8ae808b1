"""One HTML file that needs no network and no other file, with the clips of pose that `templates/player.js` plays.

Whatever a template prints is text, never markup.
"""

import base64
import math
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..data.recording import Recording
from ..io.files import atomic

TEMPLATES = Path(__file__).with_name("templates")

# How an animal is drawn: two filled shapes and a line. Any other node is a dot.
SKELETON = {
    "head": ["nose", "ear_left", "neck", "ear_right"],
    "trunk": ["neck", "side_left", "tail_base", "side_right"],
    "spine": ["nose", "neck", "body_center", "tail_base", "tail_midpoint", "tail_tip"],
}
MAX_RATE = 15.0  # poses a second; the player glides between them
UNITS_A_BODY = 50  # positions are rounded to this part of a body length
MAX_UNITS = 16_000  # from the clip's middle, so that any change fits 16 bits

Clip = dict[str, Any]


class Clips:
    """The clips of one page."""

    def __init__(self) -> None:
        self.packed: list[Clip] = []

    def add(self, clip: Clip) -> int:
        """The number by which the page refers to this clip."""
        self.packed.append(clip)
        return len(self.packed) - 1


def frames_a_pose(fps: float) -> int:
    return math.ceil(fps / MAX_RATE)


def pack_clip(
    recording: Recording,
    animals: Sequence[int],
    start: int,
    stop: int,
    margin_s: float = 0.0,
    names: Sequence[str] = (),
) -> Clip:
    """Frames `start` to `stop`, which the player marks, with a margin on each side.

    `animals` are mouse numbers, which get the player's colours in this order, and `names` go into its legend.
    """
    fps = recording.fps
    margin = round(margin_s * fps)
    stride = frames_a_pose(fps)
    first = max(start - margin, 0)
    positions = [recording.animals.index(animal) for animal in dict.fromkeys(animals)]
    pose = recording.pose[first : stop + margin : stride, positions]
    known = pose[np.isfinite(pose).all(axis=-1)]
    middle = np.median(known[:: len(known) // 1000 + 1], axis=0) if len(known) else np.zeros(2)
    unit_cm = recording.body_length_cm / UNITS_A_BODY
    return {
        "points": _compress((pose - middle) / unit_cm),
        "animals": len(positions),
        "names": list(names),
        "nodes": list(recording.nodes),
        "landmarks": [vars(landmark) for landmark in recording.landmarks],
        "rate": fps / stride,
        "middle_cm": middle.tolist(),
        "unit_cm": unit_cm,
        "body_cm": recording.body_length_cm,
        "start_s": first / fps,
        "bout_s": [start / fps, stop / fps],
    }


def _compress(units: np.ndarray) -> str:
    """[poses, animals, nodes, 2] as each coordinate's changes, which are small numbers and so compress well.

    A code is 0 for an unknown point, and 1, 2, 3, 4... for a change of 0, -1, 1, -2... since the last known one.
    The low bytes of all codes come first, then the high bytes.
    """
    rows = units.reshape(len(units), -1).T.clip(-MAX_UNITS, MAX_UNITS).round()
    codes = np.zeros(rows.shape, "<u2")
    for row, row_codes in zip(rows, codes):
        is_known = np.isfinite(row)
        changes = np.diff(row[is_known], prepend=0)
        row_codes[is_known] = 2 * np.abs(changes) + (changes >= 0)
    planes = codes.view(np.uint8).reshape(-1, 2).T
    return base64.b64encode(zlib.compress(planes.tobytes())).decode("ascii")


def number(value: float | None, spec: str = ".2f") -> str:
    """The template filter for a number that may be unknown: `{{ share | number(".0%") }}`."""
    return "NA" if value is None or math.isnan(value) else format(value, spec)


def clock(seconds: float) -> str:
    """The template filter for a moment of a recording, as minutes:seconds. `clock` in player.js gives the same."""
    minutes, tenths = divmod(math.floor(seconds * 10 + 0.5), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def render_page(template: str, clips: Clips, **values: Any) -> str:
    """Fill a template that extends `page.html`. It may play any of `clips`, by the macros of `parts.html`."""
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, clock=clock)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(template).render(pose={"skeleton": SKELETON, "clips": clips.packed}, **values)


def write_page(path: Path, template: str, clips: Clips, **values: Any) -> None:
    html = render_page(template, clips, **values)
    with atomic(path) as temporary:
        temporary.write_text(html, encoding="utf-8")
