"""Say, before any download, why this Python cannot install requirements.txt. It runs on any Python 3."""

import platform
import sys

version = tuple(int(number) for number in platform.python_version_tuple()[:2])
if version < (3, 11):
    sys.exit(
        "error: this is Python " + platform.python_version() + ", and egogat needs 3.11 or later.\n"
        "Install one and name it, for example: make demo PYTHON=python3.12"
    )
if platform.system() == "Darwin" and platform.machine() != "arm64":
    sys.exit(
        "error: this Python is built for Intel Macs, for which torch has no recent release.\n"
        "On a Mac with Apple silicon, install an arm64 Python. Otherwise use Linux or Windows."
    )
if platform.system() == "Darwin" and int(platform.mac_ver()[0].split(".")[0]) < 14:
    sys.exit(
        "error: the torch in requirements.txt needs macOS 14 or later.\n"
        "Update macOS, or let pip choose an older torch: python3 -m venv .venv && .venv/bin/pip install ."
    )
