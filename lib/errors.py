"""The one error that users see, without a traceback."""

from pathlib import Path


class InputError(Exception):
    """Something that the user can mend: the file (or setting), the cause and the remedy."""

    def __init__(self, source: Path | str, cause: str, remedy: str) -> None:
        super().__init__(source, cause, remedy)
        self.source, self.cause, self.remedy = source, cause, remedy

    def __str__(self) -> str:
        return f"{self.source}: {self.cause}.\n{self.remedy}"
