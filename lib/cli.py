"""The command line. Each command imports what it needs only when it runs, so that help and reruns are quick."""

import argparse
import io
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from .config import PRESETS, checked, make_settings
from .errors import InputError, command_line, file_remedy
from .garbage import collect_garbage_seldom

if TYPE_CHECKING:
    from .work.folder import WorkDir

Arguments = argparse.Namespace
Option = tuple[str, dict[str, Any]]
EXTRAS = {"h5py": "lab", "sleap_io": "lab", "openpyxl": "lab", "dask": "cluster"}
EXTRAS |= dict.fromkeys(("av", "starlette", "uvicorn"), "review")
COMMANDS: dict[str, tuple[Callable[[Arguments], None], tuple[Option, ...]]] = {}


def option(name: str, help: str, type: Any = str, **more: Any) -> Option:
    return name, {"help": help, **({} if "action" in more else {"type": type}), **more}


def command(name: str, *options: Option) -> Callable[[Callable[[Arguments], None]], None]:
    """Register a function as a command; its docstring is the help."""
    return lambda function: COMMANDS.__setitem__(name, (function, options))


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


DATA = option("--data", "the data set (default: the one that the work folder remembers, or data/)", Path, metavar="DIR")
WORK = option("--work", "the work folder (default: work/)", Path, default=Path("work"), metavar="DIR")
SETTINGS = (
    option("--preset", "a set of settings (default: fast)", choices=PRESETS),
    option("--config", "settings in a TOML file", Path, metavar="FILE"),
    option("--set", "one setting; may be repeated", action="append", default=[], metavar="KEY=VALUE"),
)
TRAINING = (
    option("--minutes", "train on the labels for this long, over all folds, in place of epochs", metavar="N"),
    option("--folds", "train a network for each of K folds, and average them", metavar="K"),
    option("--seed", "the training seed", metavar="N"),
    option("--init", "start from this saved model", metavar="MODEL"),
)
NAME = option("--name", "a name for this run, for compare and blend")
SUBMISSION = option("--out", "the submission (default: submission.csv)", Path, default=Path("submission.csv"))
MODEL = option("--model", "a model folder, to use without a work folder", Path, metavar="DIR")


def out(help: str) -> Option:
    return option("--out", help, Path, required=True)


def stage(name: str) -> ModuleType:
    return import_module(f".stages.{name}", __package__)


def assignments(texts: list[str]) -> dict[str, Any]:
    if bare := [text for text in texts if "=" not in text]:
        raise InputError(f"--set {bare[0]}", "has no value", f"Write it as --set {bare[0]}=VALUE.")
    return {key.strip(): value.strip() for key, value in (text.split("=", 1) for text in texts)}


def changed_settings(args: Arguments) -> dict[str, Any]:
    """Those of --set and of the options that stand for a setting."""
    flags = {name[2:]: getattr(args, name[2:], None) for name, _ in TRAINING}
    changes = assignments(args.set) | {key: value for key, value in flags.items() if value is not None}
    return {key: checked(key, value) for key, value in changes.items()}


def work_folder(args: Arguments, create: bool = False) -> AbstractContextManager["WorkDir"]:
    from .work.folder import open_work

    return open_work(args.work, args.data, args.preset, changed_settings(args), create, args.config)


@command("run", DATA, WORK, SUBMISSION, *SETTINGS, *TRAINING, NAME)
def _run(args: Arguments) -> None:
    """all five stages, from tracking files to a submission"""
    with work_folder(args, create=True) as work:
        if (work.data / "test.csv").exists():
            stage("predict").require_own_submission(args.out)
        for name in ("preprocess", "features", "train"):
            stage(name).run(work)
        stage("tune").run(work, args.name)
        if (work.data / "test.csv").exists():
            stage("predict").run(work, args.out)


@command("preprocess", DATA, WORK, *SETTINGS)
def _preprocess(args: Arguments) -> None:
    """stage 1: unify and clean pose, read labels"""
    with work_folder(args, create=True) as work:
        stage("preprocess").run(work)


@command("features", WORK, *SETTINGS)
def _features(args: Arguments) -> None:
    """stage 2: cache egocentric features"""
    with work_folder(args) as work:
        stage("features").run(work)


@command("train", WORK, *SETTINGS, *TRAINING)
def _train(args: Arguments) -> None:
    """stage 3: train, and store held-out probabilities"""
    with work_folder(args) as work:
        stage("train").run(work)


@command("tune", WORK, *SETTINGS, NAME)
def _tune(args: Arguments) -> None:
    """stage 4: thresholds, held-out scores, and the finished model in WORK/model"""
    with work_folder(args) as work:
        stage("tune").run(work, args.name)


@command("predict", WORK, MODEL, DATA, SUBMISSION, *SETTINGS)
def _predict(args: Arguments) -> None:
    """stage 5: the submission for the test videos"""
    if args.model:
        machine = make_settings(changes=machine_settings(args))
        stage("predict").run_model(args.model, args.data or Path("data"), args.out, machine)
    elif args.data:  # other videos than the work folder's own, which it must not take for its data set
        data, args.data = args.data, None
        with work_folder(args) as work:
            from .work.runs import finished_run

            finished = finished_run(work)
            stage("predict").run_model(finished.model, data, args.out, work.settings)
    else:
        with work_folder(args) as work:
            stage("predict").run(work, args.out)


def machine_settings(args: Arguments) -> dict[str, Any]:
    """With --model, the model's own settings apply; only how to run it can be chosen."""
    from .work.folder import read_config

    changes = (read_config(args.config) if args.config else {}) | changed_settings(args)
    allowed = [*make_settings().of("machine"), "precision"]
    if fixed := [key for key in changes if key not in allowed]:
        raise InputError(
            f"setting {fixed[0]}", "is fixed by the model", f"With --model, set only {', '.join(allowed)}."
        )
    return changes


@command(
    "compare",
    option("runs", "two runs, by name or key; none lists the runs", nargs="*", metavar="RUN"),
    WORK,
)
def _compare(args: Arguments) -> None:
    """the difference between two runs by lab and action, with paired intervals"""
    stage("experiments").compare(args.work, args.runs)


@command(
    "blend",
    option("runs", "runs, by name or key, or files or folders of probabilities", nargs="+", metavar="RUN"),
    WORK,
    out("the model folder or, with files among the members, the submission"),
    NAME,
)
def _blend(args: Arguments) -> None:
    """one model folder from several runs, with new thresholds"""
    with work_folder(args) as work:
        stage("experiments").blend(work, args.runs, args.out, args.name)


@command(
    "ablate",
    DATA,
    WORK,
    option("--out", "the folder for the table and the plot (default: WORK/ablation)", Path, metavar="DIR"),
    option("--seeds", "runs of each variant (default: 3)", int, default=3, metavar="N"),
    option("--parts", "only these rows of the paper's table", names, metavar="loss,fusion"),
    *SETTINGS,
    *TRAINING,
)
def _ablate(args: Arguments) -> None:
    """every variant in the paper's ablations, with intervals"""
    with work_folder(args, create=True) as work:
        stage("ablate").run(work, args.out or work.root / "ablation", args.seeds, args.parts)


@command("score", option("file", "a submission", Path), option("--data", "the data set", Path, default=Path("data")))
def _score(args: Arguments) -> None:
    """the competition's metric, against a data set's training labels"""
    stage("score").run(args.file, args.data)


@command(
    "simulate",
    out("the folder to write"),
    option("--like", "write tracking for the rows and labels of this data set", Path, metavar="DIR"),
    option("--labs", "only these labs", names, metavar="A,B"),
    option("--seed", "the random seed", int, default=0),
    option("--videos", "training videos a lab (default: 8)", int, default=8),
    option("--seconds", "the length of a video (default: 90)", float, default=90.0),
)
def _simulate(args: Arguments) -> None:
    """a data set of simulated mice"""
    stage("simulate").run(args.out, args.like, args.labs, args.seed, args.videos, args.seconds)


@command("check", option("path", "a file or a data set", Path), option("--json", "print JSON", action="store_true"))
def _check(args: Arguments) -> None:
    """what a pose file, label file or data set holds, and what is wrong with it"""
    stage("check").run(args.path, args.json)


@command(
    "import",
    option("table", "a CSV file with a row a recording", Path),
    out("the data set to write"),
    option("--model", "start from this model's behaviours, part names and cutoff", Path, metavar="DIR"),
)
def _import(args: Arguments) -> None:
    """a lab's own files into a data set"""
    stage("import_files").run(args.table, args.out, args.model)


RESULTS = (
    WORK,
    MODEL,
    option("--data", "other recordings; with no model, they get the measures that need none", Path, metavar="DIR"),
    option("--by", "one or two columns that make the groups (default: group)", names, default=["group"], metavar="A,B"),
    option("--bin-seconds", "the length of a time bin (default: 60)", float, default=60.0, metavar="S"),
    option("--scored", "the source for scored recordings", choices=("labels", "held-out"), default="labels"),
    *SETTINGS,
)


def write_results(name: str, args: Arguments) -> None:
    """From --model, or else from the work folder's model; with --data and neither of them, from no model."""
    from .results.sources import from_data, from_work
    from .results.tables import Options
    from .work.folder import read_config
    from .work.poses import current_catalogue
    from .work.runs import current_run

    options, write = Options(args.bin_seconds, args.scored == "labels", args.by), stage(name).write
    data, args.data = args.data, None  # other recordings must not become the work folder's data set
    if args.model:
        machine = make_settings(changes=machine_settings(args))
        write(*from_data(data or Path("data"), machine, args.model), args.out, options)
    elif data and args.work == WORK[1]["default"] and not (args.work / "model").exists():
        changes = (read_config(args.config) if args.config else {}) | changed_settings(args)
        write(*from_data(data, make_settings(changes=changes)), args.out, options)
    else:
        with work_folder(args) as work:
            catalogue = current_catalogue(work)
            run = current_run(work, catalogue)
            if data and data.resolve() != work.data:
                write(*from_data(data, work.settings, run.model), args.out, options)
            else:
                write(*from_work(work, catalogue, run), args.out, options)


@command("export", out("the folder to write"), *RESULTS)
def _export(args: Arguments) -> None:
    """bouts, durations, latencies and statistics of every recording, as tables"""
    write_results("export", args)


@command("report", out("the HTML file to write"), *RESULTS)
def _report(args: Arguments) -> None:
    """one HTML page: measures by group, bouts to watch, and a model's accuracy if there is one"""
    write_results("report", args)


@command("review", WORK, DATA, option("--port", "the port on this machine (default: any free one)", int, default=0))
def _review(args: Arguments) -> None:
    """watch, correct and retrain, in the browser"""
    stage("review").run(args.work, args.data, args.port)


@command(
    "discover",
    WORK,
    out("the folder for the classes, their atlas and the frame labels"),
    option("--recipe", "ours (default), or Social-Seq as published", choices=("context", "published")),
    option("--seed", "the random seed", metavar="N"),
    option("--set", "one of discovery's settings; may be repeated", action="append", default=[], metavar="KEY=VALUE"),
    option("--model", "label with the classes in this earlier output, and fit none", Path, metavar="DIR"),
    option("--export", "also write the classes named in names.csv as a data set to train on", Path, metavar="DIR"),
)
def _discover(args: Arguments) -> None:
    """classes of social behaviour, found without labels"""
    from .work.folder import open_work

    changes = {key.strip(): value for key, _, value in (assignment.partition("=") for assignment in args.set)}
    changes |= {"seed": args.seed} if args.seed is not None else {}
    with open_work(args.work) as work:
        stage("discover").run(work, args.out, args.recipe, changes, args.model, args.export)


def main(argv: list[str] | None = None) -> int:
    collect_garbage_seldom()
    parser = argparse.ArgumentParser(prog=command_line(), description="Behaviour from the pose of interacting rodents.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (function, options) in COMMANDS.items():
        subparser = commands.add_parser(
            name, help=function.__doc__, description=function.__doc__, prog=command_line(name)
        )
        subparser.set_defaults(data=None, preset=None, config=None, set=[])
        for flag, details in options:
            subparser.add_argument(flag, **details)
    args = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a redirected console on Windows cannot spell every name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        COMMANDS[args.command][0](args)
        return 0
    except InputError as error:
        message = str(error)
    except OSError as error:
        message = str(InputError(error.filename or args.command, str(error.strerror or error), file_remedy(error)))
    except ModuleNotFoundError as error:
        if (package := str(error.name).split(".")[0]) not in EXTRAS:
            raise
        remedy = f'In the checkout, run: pip install ".[{EXTRAS[package]}]"'
        message = str(InputError(args.command, f"needs {package}, which is not installed", remedy))
    except KeyboardInterrupt:
        print("interrupted: the same command goes on from here", file=sys.stderr)
        return 130
    print(f"error: {message}", file=sys.stderr)
    return 1
