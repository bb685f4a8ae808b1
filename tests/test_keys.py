"""Which changes to the source make a cached artifact, or a compiled kernel, out of date."""

import ast
import shutil

import pytest
from pipeline import CHECKOUT, finish, start

from lib.work import keys, poses, runs, streams

SOURCES = {
    "stage.py": """
from . import tools
from .shapes import Box
def run(box: Box):
    "A docstring."
    from .late import OFFSET
    return tools.used(box.area()) + OFFSET  # a comment
def other():
    return 1
""",
    "tools.py": """
from math import floor
from .deep.constants import SCALE
TABLE = {"a": 2}
TABLE["b"] = 3
def used(x):
    return floor(x * SCALE * TABLE["b"])
def unused(x):
    return x + 4
""",
    "shapes.py": """
class Box:
    side = 5
    def area(self):
        return self.side ** 2
    def volume(self):
        return self.side ** 3
""",
    "late.py": "OFFSET = 6",
    "deep/constants.py": "SCALE, SHIFT = 7, 0\nUNUSED = 8",
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    """An empty folder that stands for the package, and a function that reads it afresh."""

    def forget():
        for function in (keys.code_digest, keys._sources, keys._definitions):
            function.cache_clear()

    monkeypatch.setattr(keys, "PACKAGE", tmp_path)
    forget()
    yield tmp_path, forget
    forget()


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


@pytest.mark.parametrize(
    ("file", "old", "new", "counts"),
    [
        ("stage.py", "a comment", "another\n\n# and more", False),
        ("stage.py", '"A docstring."', "", False),
        ("stage.py", "return 1", "return 2", False),
        ("tools.py", "x + 4", "x + 5", False),
        ("shapes.py", "** 3", "** 4", False),
        ("deep/constants.py", "UNUSED = 8", "UNUSED = 9", False),
        ("stage.py", "+ OFFSET", "- OFFSET", True),
        ("tools.py", "x * SCALE", "x / SCALE", True),
        ("tools.py", '["b"] = 3', '["b"] = 4', True),
        ("tools.py", "from math", "from numpy", True),
        ("shapes.py", "** 2", "** 1", True),
        ("shapes.py", "side = 5", "side = 6", True),
        ("late.py", "6", "7", True),
        ("deep/constants.py", "7", "9", True),
    ],
)
def test_a_key_changes_with_the_code_that_can_run_and_no_other(package, file, old, new, counts):
    root, forget = package
    (root / "deep").mkdir()
    for name, text in SOURCES.items():
        (root / name).write_text(text)
    before = keys.code_digest("stage.run")
    edit(root / file, old, new)
    forget()
    assert (keys.code_digest("stage.run") != before) == counts


def test_a_key_that_names_no_code_is_a_fault():
    for root in ("pose/motion.py", "pose.plane.no_such_kernel"):
        with pytest.raises(LookupError):
            keys.code_digest(root)


def test_each_stage_is_keyed_by_what_it_runs():
    def modules(roots, without=()):
        return {keys._locate(name)[0] for name in keys.reachable_code(roots, (*without, *keys.NOT_RESULTS))}

    pose, features = modules(poses.POSE_CODE), modules(streams.FEATURE_CODE)
    weights, tuning = modules(runs.STAGE_3_CODE, runs.NOT_FITTING), modules(runs.TUNING_CODE)
    assert {"pose.cleaning", "io.tracking"} <= pose and "pose.features" not in pose
    assert {"pose.plane", "data.recording"} <= features and "model" not in features
    assert {"model", "training.loop", "training.loss", "training.splits"} <= weights
    assert not {"predict.decode", "predict.inference", "evaluate.metric", "config"} & weights
    assert "predict.decode" in tuning and "training.loop" not in tuning


@pytest.mark.parametrize("module", ["pose.features", "pose.sightings", "pose.motion"])
def test_no_feature_is_computed_by_code_outside_the_key(module):
    functions = [name for name, own in keys._definitions(module).items() if isinstance(own[0], ast.FunctionDef)]
    reached = keys.reachable_code(streams.FEATURE_CODE, keys.NOT_RESULTS)
    assert functions and {f"{module}.{name}" for name in functions} <= set(reached)


KERNELS = {
    "constants.py": "SCALE = 2",
    "helpers.py": "from .kernels import inlined\n@inlined\ndef helper(x):\n    return x + 1",
    "main.py": """
from . import constants as c
from .helpers import helper
from .kernels import kernel
@kernel
def main(x):
    "Old words."
    return helper(x) * c.SCALE
""",
}
EDITS_AND_CALLS = """
import importlib, pathlib, sys
sys.dont_write_bytecode = True
for file, old, new in [
    ("main", "", ""), ("main", "@kernel", "# a comment\\n@kernel"), ("main", "Old", "New"),
    ("constants", "2", "3"), ("helpers", "+ 1", "+ 2"),
]:
    path = pathlib.Path(f"kernels/{file}.py")
    path.write_text(path.read_text().replace(old, new))
    for name in [name for name in sys.modules if name.startswith("kernels")]:
        del sys.modules[name]
    main = importlib.import_module("kernels.main").main
    print(main(1), "cached" if main.stats.cache_hits else "compiled")
"""


def test_a_kernel_is_compiled_again_when_a_constant_or_a_helper_changes_and_only_then(tmp_path):
    (tmp_path / "kernels").mkdir()
    shutil.copy(CHECKOUT / "lib/pose/kernels.py", tmp_path / "kernels")
    for name, text in KERNELS.items():
        (tmp_path / "kernels" / name).write_text(text)
    lines = finish(start("-c", EDITS_AND_CALLS, cwd=tmp_path)).splitlines()
    assert lines == ["4 compiled", "4 cached", "4 cached", "6 compiled", "9 compiled"]
