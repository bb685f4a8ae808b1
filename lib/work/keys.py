"""The keys that say whether an artifact is current: digests of values, of files and of the code that made it."""

import ast
import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..io.files import PARTIAL, read_cached, write_json

PACKAGE = Path(__file__).parents[1]
# Settings enter a key by their values. Messages, and where and on how many cores work is done, change no result.
NOT_RESULTS = ("config", "console", "errors", "garbage", "work.folder", "work.keys", "work.parallel")
VERSION = re.compile(r"([^.]+)\.([0-9a-f]{12})(?:\.[a-z]+)?\.(?:npy|json)")
LEFTOVER = re.compile(rf"\..+\.\d+\{PARTIAL}\.(?:npy|json)")
ON_IMPORT = ""  # the name under which a module's statements that define nothing are kept


def digest(*values: Any) -> str:
    return hashlib.sha1(json.dumps(values, sort_keys=True, default=vars).encode()).hexdigest()[:12]


def file_state(path: Path | str) -> list[int] | None:
    """What changes when a file does, without reading it."""
    try:
        stat = Path(path).stat()
    except OSError:
        return None
    return [stat.st_size, stat.st_mtime_ns]


def prune(folder: Path, wanted: Iterable[str]) -> None:
    """Delete other versions of these files, which are named `what.key.ending`, and what a killed run left."""
    current = {(name.split(".")[0], name.split(".")[1]) for name in wanted}
    subjects = {what for what, _ in current}
    for path in folder.glob("*.*"):
        version = VERSION.fullmatch(path.name)
        if LEFTOVER.fullmatch(path.name) or (version and version[1] in subjects and version.groups() not in current):
            path.unlink()


@cache
def code_digest(*roots: str, without: tuple[str, ...] = ()) -> str:
    """A digest of all the package's code that `roots` can run, less its comments, docstrings and layout.

    A root is a module ("pose.features") or one definition in it ("pose.loading.load_recording"). `without` names
    modules or folders that are not followed. Parsing takes longer than a whole rerun, so the answer is kept
    beside Python's own compiled files until a source file changes.
    """
    path, question = PACKAGE / "__pycache__" / "code_digests.json", digest(roots, without)
    version = digest(_sources())
    answers = read_cached(path).get(version, {})
    if question not in answers:
        answers[question] = digest(reachable_code(roots, (*without, *NOT_RESULTS)))
        with suppress(OSError, InputError):  # a read-only install parses each time
            write_json(path, {version: answers})
    return answers[question]


def reachable_code(roots: Iterable[str], without: tuple[str, ...]) -> dict[str, list[str]]:
    """The text of each definition that the roots name, directly or through others, by its dotted name.

    A method, or a member of a module that is imported whole, counts once any reached code has an attribute of its name.
    """
    waiting = [name for root in roots for name in _expand(root)]
    reached: dict[str, list[str]] = {}
    members: set[str] = set()
    attributes: set[str] = set()
    while waiting:
        name = waiting.pop()
        if name not in reached and not f"{name}.".startswith(tuple(f"{left_out}." for left_out in without)):
            module, own_name = _locate(name)
            definitions = _definitions(module)
            statements = definitions.get(own_name, [])
            reached[name] = [ast.unparse(statement) for statement in statements]
            prefix = f"{own_name}." if own_name else ""
            if name == module or own_name:
                members |= {f"{module}.{member}" for member in definitions if member.startswith(prefix)}
            waiting.append(f"{module}.{ON_IMPORT}")
            for node in (node for statement in statements for node in ast.walk(statement)):
                waiting += _references(node, module)
                if isinstance(node, ast.Attribute):
                    attributes.add(node.attr)
        if not waiting:
            waiting = [member for member in members if member.rpartition(".")[2] in attributes]
            members -= set(waiting)
    return {name: texts for name, texts in reached.items() if texts}


@cache
def _sources() -> dict[str, str]:
    """Each module's text, by its dotted name within the package."""
    paths = {".".join(path.relative_to(PACKAGE).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}
    return {name: path.read_text(encoding="utf-8") for name, path in paths.items()}


def _locate(name: str) -> tuple[str, str]:
    """Split a dotted name into its module and the rest."""
    module = name
    while module and module not in _sources():
        module = module.rpartition(".")[0]
    return module, name[len(module) + 1 :]


def _expand(root: str) -> list[str]:
    module, name = _locate(root)
    definitions = _definitions(module)
    if not module or (name and name not in definitions):
        raise LookupError(f"a cache key names {root}, which is not in the package")
    return [root] if name else [f"{module}.{own_name}" for own_name in definitions]


def _references(node: ast.AST, module: str) -> list[str]:
    if isinstance(node, ast.Name) and node.id in _definitions(module):
        return [f"{module}.{node.id}"]
    if isinstance(node, ast.ImportFrom) and node.level:
        origin = module.split(".")[: -node.level] + ([node.module] if node.module else [])
        return [".".join([*origin, alias.name]) for alias in node.names]
    return []


@cache
def _definitions(module: str) -> dict[str, list[ast.stmt]]:
    """A module's statements under the names that they define; a plain method's name is `Class.method`."""
    tree = ast.parse(_sources().get(module, ""))
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            node.body = node.body[1:]
    functions = {statement.name for statement in tree.body if isinstance(statement, ast.FunctionDef)}
    definitions = defaultdict(list)
    for name, statement in _named(tree.body):
        definitions[name].append(statement)
        for decorator in getattr(statement, "decorator_list", []):  # it may enter the function in a table
            if ast.unparse(decorator).partition("(")[0] in functions:
                definitions[ON_IMPORT].append(statement)
    return dict(definitions)


def _named(statements: list[ast.stmt]) -> Iterator[tuple[str, ast.stmt]]:
    for statement in statements:
        match statement:
            case ast.If(test=ast.Name(id="TYPE_CHECKING")):
                yield from _named(statement.body)
            case ast.Import():
                yield from (((a.asname or a.name).split(".")[0], ast.Import([a])) for a in statement.names)
            case ast.ImportFrom(module=origin, level=level):
                yield from ((a.asname or a.name, ast.ImportFrom(origin, [a], level)) for a in statement.names)
            case ast.ClassDef(bases=[] | [ast.Name(id="NamedTuple")]):  # no library calls its methods by name
                methods = [s for s in statement.body if isinstance(s, ast.FunctionDef) and not s.name.endswith("__")]
                statement.body = [s for s in statement.body if s not in methods]
                yield statement.name, statement
                yield from ((f"{statement.name}.{method.name}", method) for method in methods)
            case ast.ClassDef() | ast.FunctionDef():
                yield statement.name, statement
            case _:
                stored = [n for n in ast.walk(statement) if isinstance(getattr(n, "ctx", None), ast.Store)]
                names = [node.id for node in stored if isinstance(node, ast.Name)]
                is_plain = isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign) and not any(
                    isinstance(node, ast.Attribute | ast.Subscript) for node in stored
                )
                yield from ((name, statement) for name in (names if is_plain else [*names, ON_IMPORT]))
