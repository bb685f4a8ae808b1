"""Tables as people and spreadsheets save them: commas, semicolons or tabs, title rows, decimal commas, Excel."""

import csv
import io
import re
import unicodedata
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import time, timedelta
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError
from .files import atomic

DELIMITERS = ",;\t"
MAX_TITLE_ROWS = 500
MAX_TEXT_BYTES = 500_000_000
BEGINNING = 200_000  # characters: enough to hold any header
NOT_AVAILABLE = ("", "na", "n/a", "#n/a", "nan")
ZIP_SIGNATURE = b"PK\x03\x04"
CUT_SHORT = "The file seems cut short: copy or export it again, or complete that line."

_NUMBER = r"[+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?"
_GROUPED_NUMBER = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,\s'\u2019])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)[.,][0-9]+)?")
_THOUSANDS_OR_DECIMALS = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_CLOCK_TIME = re.compile(r"(?:(?P<hours>[0-9]{1,4}):)?(?P<minutes>[0-9]{1,4}):(?P<seconds>[0-5][0-9](?:[.,][0-9]+)?)")
_SHORTENED = re.compile(r"[0-9][.,](?P<decimals>[0-9]+)E\+(?P<exponent>[0-9]{2})")
_FORMULA = re.compile(r"'*\s*[=+\-@]")

csv.field_size_limit(MAX_TEXT_BYTES)


def read_text(path: Path, first_characters: int | None = None) -> str:
    """The text of a UTF-8 file, or its beginning."""
    if not first_characters and path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(path, f"is larger than {MAX_TEXT_BYTES // 10**6} MB", "Check that it is the right file.")
    try:
        with path.open(encoding="utf-8-sig") as file:
            return one_form(file.read(first_characters))
    except UnicodeDecodeError as error:
        raise InputError(path, "is not UTF-8 text", 'Save it as UTF-8 (in a spreadsheet, "CSV UTF-8").') from error


def one_form(text: str) -> str:
    """With one form of each accent and of the space, which look alike on a screen."""
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")


def first_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(16)
    except OSError as error:
        raise InputError(path, f"cannot be read ({error.strerror})", "Check the path.") from error


def read_sheets(path: Path, first_characters: int | None = None) -> dict[str, str]:
    """Each sheet of an Excel workbook as text with tabs, by its title. A text file is one sheet without a title."""
    if not first_bytes(path).startswith(ZIP_SIGNATURE):
        return {"": read_text(path, first_characters)}
    import openpyxl

    sheets = {}
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # of styles that it does not know
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some programs state a wrong size
                text = io.StringIO()
                writer = csv.writer(text, delimiter="\t", lineterminator="\n")
                writer.writerows(map(cell_text, row) for row in sheet.values)
                sheets[sheet.title] = one_form(text.getvalue())
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        cause = f"is a zip archive, but no Excel workbook that can be read ({str(error)[:100]})"
        raise InputError(path, cause, "Unpack it or, if it is a spreadsheet, save it as .xlsx or CSV UTF-8.") from error
    return sheets


def cell_text(cell: object) -> object:
    if isinstance(cell, float):
        return f"{cell:.15g}"  # as Excel shows it
    if isinstance(cell, time):
        return cell.isoformat()
    return cell.total_seconds() if isinstance(cell, timedelta) else cell


@lru_cache(maxsize=10_000)
def plain(name: str) -> str:
    """A name without letter case, spaces, hyphens and underscores, for comparing what people typed.

    A separator between digits counts, since `m1_12` is not `m11_2`.
    """
    spaced = re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name))
    return re.sub(r"(?<!\d) | (?!\d)", "", spaced).casefold()


def split_line(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


@dataclass(frozen=True)
class Columns:
    """The columns of one kind of table. A header cell that matches one, apart from case and spaces, takes its name."""

    required: Sequence[str]
    optional: Sequence[str] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)  # other names, for a table that lacks the proper one

    def find_header(self, text: str) -> tuple[int, str, list[str]]:
        """The line (from 0), delimiter and names of the first row with all required ones, or of the nearest miss."""
        wanted = {plain(name): name for name in (*self.required, *self.optional)}

        def rank(header: tuple[int, str, list[str]]) -> tuple[int, int]:
            return len(set(wanted.values()) & set(header[2])), sum(map(bool, header[2]))

        best = (0, ",", [""])
        for number, line in enumerate(text.split("\n", MAX_TITLE_ROWS)[:MAX_TITLE_ROWS]):
            header = max(((number, mark, self._names(line, mark, wanted)) for mark in DELIMITERS), key=rank)
            if any(header[2]) and set(self.required) <= set(header[2]):
                return header
            best = max(best, header, key=rank)
        return best

    def _names(self, line: str, delimiter: str, wanted: dict[str, str]) -> list[str]:
        cells = split_line(line, delimiter)
        keys = [plain(cell) for cell in cells]
        names = [wanted.get(key, _unescape(cell)) for key, cell in zip(keys, cells)]
        for alias, name in self.aliases.items():
            if name not in names and plain(alias) in keys:
                names[keys.index(plain(alias))] = name
        return names

    def are_in(self, text: str) -> bool:
        return set(self.required) <= set(self.find_header(text)[2])

    def read(self, path: Path) -> pd.DataFrame:
        """The table in a text file, or in the one sheet of a workbook that has these columns."""
        sheets = read_sheets(path)
        titles = [title for title, text in sheets.items() if self.are_in(text)] or list(sheets)[:1]
        if len(titles) > 1:
            raise InputError(path, f"has such a table on several sheets ({', '.join(titles)})", "Keep one of them.")
        return self.parse(sheets[titles[0]] if titles else "", path)

    def parse(self, text: str, path: Path) -> pd.DataFrame:
        """A table of stripped strings ("" where empty), indexed by line number from 1."""
        header_line, delimiter, cells = self.find_header(text)
        header = _column_names(cells, self.required, path)
        rows = dict(_rows(text, header_line + 1, delimiter, path))
        _fit_to_header(rows, len(header), text.endswith("\n"), path)
        table = pd.DataFrame(list(rows.values()), index=list(rows), columns=header, dtype=object)
        table = table[[name for name, cell in zip(header, cells) if cell or table[name].any()]]
        table.attrs["delimiter"] = delimiter
        return table


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> pd.DataFrame:
    """A table of stripped strings, indexed by line number. See `Columns`."""
    return Columns(required, optional).read(path)


def _column_names(cells: list[str], required: Sequence[str], path: Path) -> list[str]:
    names = [cell or f"column {number}" for number, cell in enumerate(cells, 1)]
    if missing := [name for name in required if name not in names]:
        found = ", ".join(filter(None, cells))[:200] or "nothing"
        remedy = f"The header row needs: {', '.join(required)}."
        raise InputError(path, f"has no column {', '.join(missing)} (found: {found})", remedy)
    if (doubled := pd.Index(names).duplicated()).any():
        raise InputError(path, f"has two columns called {names[doubled.argmax()]}", "Rename or remove one.")
    return names


def _rows(text: str, skipped_lines: int, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """The line number and cells of each row that is not empty."""
    # The reader swallows whatever follows an open quote, so a last line that it must give back shows one up.
    lines = islice(io.StringIO(text + "\n\0"), skipped_lines, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = skipped_lines + 1
    for row in reader:
        if row == ["\0"]:
            return
        if row and row[-1].endswith("\0"):
            raise InputError(path, f"line {line} opens a quotation mark that is never closed", CUT_SHORT)
        cells = [_unescape(cell.strip()) if "'" in cell else cell.strip() for cell in row]
        if any(cells):
            yield line, cells
        line = skipped_lines + reader.line_num + 1


def _fit_to_header(rows: dict[int, list[str]], width: int, ends_in_newline: bool, path: Path) -> None:
    """Pad rows whose empty last cells were not typed, and refuse rows that are too long or were cut off."""
    short = [line for line, cells in rows.items() if len(cells) < width]
    if rows and short == [max(rows)] and not ends_in_newline:
        raise InputError(path, f"the last line ({short[0]}) has {len(rows[short[0]])} of {width} cells", CUT_SHORT)
    for line, cells in rows.items():
        if any(cells[width:]):
            remedy = "Put quotation marks around a cell that holds the separator, such as a decimal comma."
            raise InputError(path, f"line {line} has {len(cells)} cells, but the header has {width}", remedy)
        rows[line] = (cells + [""] * width)[:width]


def require_all_or_none(table: pd.DataFrame, column: str, path: Path) -> None:
    """For a column that says whose a row is: with merged cells, all rows but the first would belong to nobody."""
    if (empty := table[column] == "").any() and not empty.all():
        cause = f"line {empty.idxmax()} has no {column}, though other lines have"
        raise InputError(path, cause, "Fill it in on every line.")


def numbers(table: pd.DataFrame, column: str, path: Path, errors: dict[int, InputError] | None = None) -> np.ndarray:
    """A column of `read_table` as float64, NaN where it is empty or NA. A column that is not there is empty.

    A wrong cell is an error. Given `errors`, those are collected there by line and not raised.
    """
    if column not in table:
        return np.full(len(table), np.nan)
    codes, cells = pd.factorize(table[column])
    values = np.array([to_number(cell) for cell in cells], dtype=np.float64)
    problems = {
        "which is not a number": ("Write a plain number, such as 29.97.", np.isinf(values)),
        "which can mean thousands or decimals": (
            "Write it without a thousands separator, or with more or fewer than three decimals.",
            _ambiguous(list(cells), table),
        ),
    }
    for cause, (remedy, wrong) in problems.items():
        for row in np.flatnonzero(wrong[codes]):
            line = table.index[row]
            error = InputError(path, f"line {line}: {column} is {cells[codes[row]][:60]!r}, {cause}", remedy)
            if errors is None:
                raise error
            errors.setdefault(line, error)
    return values[codes]


def whole_numbers(table: pd.DataFrame, column: str, path: Path) -> np.ndarray:
    values = numbers(table, column, path)
    if (bad := ~(np.abs(values) < 2**53) | (values != np.round(values))).any():
        line = table.index[bad.argmax()]
        raise InputError(path, f"line {line}: {column} is {table[column][line]!r}", "Write a whole number there.")
    if rounded := [cell for cell in table[column].unique() if _is_rounded(cell)]:
        cause = f"line {(table[column] == rounded[0]).idxmax()}: {column} is {rounded[0]!r}, which has lost digits"
        raise InputError(path, cause, "Widen that column in the spreadsheet, or format it as a number, and save again.")
    return values.astype(np.int64)


def _is_rounded(cell: str) -> bool:
    """A spreadsheet saves 1243316739 as 1.24E+09 if the column is narrow."""
    found = _SHORTENED.fullmatch(cell)
    return bool(found and len(found["decimals"]) < int(found["exponent"]))


def seconds(table: pd.DataFrame, column: str, path: Path, errors: dict[int, InputError] | None = None) -> np.ndarray:
    """Like `numbers`, for times that may also be written as m:ss or h:mm:ss."""
    if column not in table:
        return numbers(table, column, path)
    clocks = [_CLOCK_TIME.fullmatch(cell) for cell in table[column]]
    cells = [clock["seconds"] if clock else cell for clock, cell in zip(clocks, table[column])]
    minutes = [60 * int(clock["hours"] or 0) + int(clock["minutes"]) if clock else 0 for clock in clocks]
    return numbers(table.assign(**{column: cells}), column, path, errors) + 60 * np.array(minutes)


def to_number(cell: str) -> float:
    """The value of a cell with a decimal point or comma: NaN if it is empty, infinity if it is no number."""
    if re.fullmatch(_NUMBER, cell):
        return float(cell.replace(",", "."))
    if grouped := _GROUPED_NUMBER.fullmatch(cell):
        return to_number(cell.replace(grouped[1], ""))
    return np.nan if cell.casefold() in NOT_AVAILABLE else np.inf


def _ambiguous(cells: list[str], table: pd.DataFrame) -> np.ndarray:
    """Which cells look like 1,234 or 1.234, with a mark that the table does not show to be its decimal mark."""
    marks = [cell[-4] if re.fullmatch(_THOUSANDS_OR_DECIMALS, cell) else "" for cell in cells]
    delimiter = table.attrs.get("delimiter", ",")
    if not any(marks) or (delimiter == "," and "," not in "".join(cells)):
        return np.zeros(len(cells), dtype=bool)
    shown = _decimal_marks(cells) or _decimal_marks(pd.unique(table.to_numpy().ravel()).tolist())
    assumed = {",", "."} if delimiter == ";" and len(set(marks) - {""}) == 1 else {"."}
    return ~np.isin(marks, ["", *(shown or assumed)])


def _decimal_marks(cells: list[str]) -> set[str]:
    certain = [cell for cell in cells if re.fullmatch(_NUMBER, cell) and not re.fullmatch(_THOUSANDS_OR_DECIMALS, cell)]
    return set("".join(certain)) & {",", "."}


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write a CSV without its index. Text that a spreadsheet would run gets an apostrophe, which `read_table` drops."""
    safe = frame.rename(columns=_escape)
    texts = list(safe.columns)
    for name in safe.columns:
        if not pd.api.types.is_numeric_dtype(safe[name]):
            cells = safe[name].dropna().unique().tolist()
            if any(_escape(cell) != cell for cell in cells):
                safe[name] = pd.Series(map(_escape, safe[name].tolist()), index=safe.index, dtype=object)
            texts += cells
    # Excel needs the byte-order mark to read anything but ASCII; other programs are better off without it.
    encoding = "utf-8" if all(str(text).isascii() for text in texts) else "utf-8-sig"
    with atomic(path) as temporary, temporary.open("w", encoding=encoding, newline="") as file:
        safe.to_csv(file, index=False, lineterminator="\r\n")


def _escape(cell: object) -> object:
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not re.fullmatch(_NUMBER, cell)
    return f"'{cell}" if is_formula else cell


def _unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
