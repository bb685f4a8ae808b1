"""What a recording is called: its name, its lab's folder and an id that stays the same on every import."""

import hashlib
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from .table import Row

DEFAULT_LAB = "lab"
MAX_LAB_CHARACTERS = 60
_TRACKER_SUFFIX = re.compile(
    r"(?<=.)(_?(DLC|DeepCut)_.*shuffle.*|(\.(mp4|avi|mov|mkv|predictions|tracked|analysis))+)$"
)
_SLEAP_PREFIX = re.compile(r"^.+\.[0-9]{3}_(?=.+\.analysis$)")  # project.000_video.analysis
_NOT_IN_A_FOLDER_NAME = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$')
_WINDOWS_DEVICE = re.compile(r"(?i)^(con|prn|aux|nul|com[0-9]|lpt[0-9])(?=\.|$)")


@dataclass(frozen=True)
class Identity:
    id: int
    name: str
    lab: str  # safe as a folder name on every system


def video_name(pose: Path) -> str:
    """The video's name, without what the tracker added to it."""
    return _TRACKER_SUFFIX.sub("", _SLEAP_PREFIX.sub("", pose.stem))


def identify_recordings(rows: list[Row]) -> list[Identity]:
    names = [row.text("name") or video_name(row.pose) for row in rows]
    uses = Counter(names)
    labs = _lab_folders(rows)
    identities = []
    lines: dict[int, int] = {}
    for row, name in zip(rows, names):
        full_name = row.text("name") or _folder(row) + name
        key = unicodedata.normalize("NFC", f"{row.text('lab')}\n{full_name}").casefold()
        video_id = int(hashlib.sha256(key.encode()).hexdigest(), 16) % (2**31 - 1) + 1
        if lines.setdefault(video_id, row.line) != row.line:
            cause = f"the recording {full_name!r} is listed twice (also on line {lines[video_id]})"
            raise row.error(cause, "Remove one row or, if they are different recordings, give each its own `name`.")
        identities.append(Identity(video_id, name if uses[name] == 1 else full_name, labs[row.text("lab")]))
    return identities


def _folder(row: Row) -> str:
    """The pose file's folder under the table's, which tells day1/cage1 from day2/cage1 wherever the two lie."""
    folder, root = row.pose.parent.resolve(), row.table.parent.resolve()
    return "".join(f"{part}/" for part in folder.relative_to(root).parts) if folder.is_relative_to(root) else ""


def _lab_folders(rows: list[Row]) -> dict[str, str]:
    """A folder name for each lab. Spellings that differ only in letter case are one lab."""
    folders: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for lab in sorted({row.text("lab") for row in rows}):
        spelling = spellings.setdefault(lab.casefold(), lab)
        safe = _WINDOWS_DEVICE.sub(r"\1_", _NOT_IN_A_FOLDER_NAME.sub("_", spelling[:MAX_LAB_CHARACTERS]))
        if safe != spelling:  # so that a/b and a:b stay two labs
            safe += "-" + hashlib.sha256(spelling.encode()).hexdigest()[:6]
        folders[lab] = safe or DEFAULT_LAB
    return folders
