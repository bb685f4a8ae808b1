"""The one error that users see, without a traceback, and the words of its remedies."""

import errno
import os
import shlex
import subprocess
import sys
from pathlib import Path

SCRIPTS = {
    "preprocess": "01_preprocess.py",
    "features": "02_features.py",
    "train": "03_train.py",
    "tune": "04_tune_thresholds.py",
    "predict": "05_predict.py",
}


class InputError(Exception):
    """Something that the user can mend: the file (or setting), the cause and the remedy."""

    def __init__(self, source: Path | str, cause: str, remedy: str) -> None:
        super().__init__(source, cause, remedy)
        self.source, self.cause, self.remedy = source, cause, remedy

    def __str__(self) -> str:
        return f"{self.source}: {self.cause}.\n{self.remedy}"


def command_line(*words: str | Path) -> str:
    """A command and its options, to be typed the way this process was started: by script, as a module or installed."""
    started, arguments = Path(sys.argv[0] if sys.argv else ""), [str(word) for word in words]
    if started.name in SCRIPTS.values() and arguments and arguments[0] in SCRIPTS:
        arguments = ["python", str(started.with_name(SCRIPTS[arguments[0]])), *arguments[1:]]
    elif __package__ == "egogat" and started.name != "__main__.py":
        arguments = ["egogat", *arguments]
    else:
        arguments = ["python", "-m", str(__package__), *arguments]
    return subprocess.list2cmdline(arguments) if os.name == "nt" else shlex.join(arguments)


def file_remedy(error: OSError) -> str:
    """Windows answers "permission denied" for a file that another program has open."""
    if isinstance(error, PermissionError):
        return "Close it if Excel or another program has it open, or else check its permissions, and run again."
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return "Free some disk space or choose another place, and run again."
    return "Check the path and its drive, or choose another place, and run again."
