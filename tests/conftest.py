import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Real data for development, which is not part of the project."""
    path = Path(os.environ.get("EGOGAT_SHARED", Path(__file__).parents[2] / "shared" / "data"))
    if not path.is_dir():
        pytest.skip("real data not found: set EGOGAT_SHARED")
    return path


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A folder with simulated `data`, a finished `work` folder and its `sub.csv`. Tests must not change it."""
    from pipeline import TINY, egogat, steps

    root = tmp_path_factory.mktemp("trained")
    egogat("simulate", "--out", root / "data", "--videos", 4, "--seconds", 60)
    egogat("run", "--data", root / "data", "--work", root / "work", "--out", root / "sub.csv", *TINY, *steps(400))
    return root


@pytest.fixture
def small(tmp_path, monkeypatch):
    """One small simulated lab in `data`, with the working folder beside it, so that commands need no paths."""
    from pipeline import egogat

    monkeypatch.chdir(tmp_path)
    egogat("simulate", "--out", "data", "--labs", "SimAlder", "--videos", 6, "--seconds", 30)
    return tmp_path
