"""A project folder in a user's hands: copied, damaged, and asked for other settings."""

import errno
import json
import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from pipeline import edit_parquet, edit_table, egogat, refused, snapshot

from lib import errors
from lib.io.files import write_json
from lib.work.folder import open_work, read_work
from lib.work.keys import prune


@pytest.fixture
def project(trained, tmp_path, monkeypatch):
    """A copy of a finished project, whose files all have one date as after some zip programs."""
    shutil.copytree(trained, tmp_path / "my project")
    for path in (tmp_path / "my project").rglob("*"):
        os.utime(path, (315532800, 315532800))
    monkeypatch.chdir(tmp_path / "my project")
    return tmp_path / "my project"


def rewritten(*command):
    before = snapshot(Path("work"))
    egogat(*command)
    return {path.parts[1] for path, date in snapshot(Path("work")).items() if before.get(path) != date}


def test_a_copied_project_goes_on_from_its_caches_and_reads_its_own_data(project, capsys):
    for command in (["tune"], ["run", "--out", "sub.csv"]):
        assert rewritten(*command) <= {"egogat.json", "checksums.json"}
    assert capsys.readouterr().out.count("up to date") == 4
    assert read_work(Path("work")).data == project / "data"
    labels = min(project.glob("data/train_annotation/*/*"))
    edit_parquet(labels, lambda bouts: bouts[::-1])
    os.utime(labels, (315532800, 315532800))
    assert "preprocess" in refused(capsys, "tune")


def test_a_changed_role_is_tuned_again_without_training(project):
    edit_table(Path("data/train.csv"), lambda table: table.insert(0, "mouse1_role", "resident"))
    egogat("preprocess")
    assert rewritten("tune") - {"model"} == {"runs"}


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("run --out mine/labels.csv", "labels.csv"),
        ("report --out mine/index.html", "index.html"),
        ("export --out mine", "summary.csv"),
        ("blend RUN --out mine", "model.json"),
        ("ablate --out mine", "ablation.csv"),
        ("simulate --out mine", "train.csv"),
        ("preprocess --work mine", "catalogue.json"),
    ],
)
def test_no_command_replaces_a_file_that_it_did_not_write(project, capsys, command, file):
    Path("mine").mkdir()
    Path("mine", file).write_text("my own")
    (run,) = project.glob("work/runs/*/")
    assert file in refused(capsys, *command.replace("RUN", run.name).split())
    assert {path.name: path.read_text() for path in Path("mine").iterdir()} == {file: "my own"}


def test_a_work_folder_that_moves_alone_finds_its_data(project):
    egogat("preprocess")
    Path("elsewhere").mkdir()
    Path("work").rename("elsewhere/work")
    egogat("tune", "--work", "elsewhere/work")


def test_a_failed_command_is_forgotten_and_its_remedy_works(project, capsys):
    remedy = refused(capsys, "export", "--out", "tables", "--set", "smooth_s=0.5").splitlines()[1]
    assert rewritten("tune") <= {"egogat.json", "checksums.json"}
    egogat(*shlex.split(remedy.partition("python -m lib ")[2]))
    assert read_work(Path("work")).settings.smooth_s == 0.5


def test_which_settings_are_remembered(tmp_path, capsys):
    def settings(text=None, preset=None, **changes):
        if text is not None:
            (tmp_path / "my.toml").write_text(text)
        config = None if text is None else tmp_path / "my.toml"
        with open_work(tmp_path / "work", None, preset, changes, True, config) as work:
            return work.settings.seed, work.settings.batch, work.settings.workers

    _, batch, workers = settings()
    assert settings("seed = 1\nbatch = 2", workers=3) == (1, 2, 3)
    assert "Remembered" not in capsys.readouterr().out
    assert settings() == (1, 2, 3)
    assert "seed=1, batch=2, workers=3" in capsys.readouterr().out
    assert settings("seed = 1") == (1, batch, 3)
    assert settings(seed=4) == settings("") == (4, batch, 3)
    assert settings(preset="fast") == settings() == (0, batch, workers)


@pytest.mark.parametrize("text", ["{}", "[]", '{"data": "da', '{"data": 1, "preset": "fast", "changes": {}}'])
def test_a_damaged_marker_is_named_and_deleting_it_keeps_the_caches(project, capsys, text):
    Path("work/egogat.json").write_text(text)
    assert "egogat.json: is damaged" in refused(capsys, "tune")
    Path("work/egogat.json").unlink()
    assert rewritten("preprocess") == {"egogat.json", "checksums.json"}


def test_damaged_results_are_named_and_then_rebuilt(project, capsys):
    (run,), (training,) = project.glob("work/runs/*/"), project.glob("work/trained/*/")
    damaged = [run / "counts.parquet", run / "model/member_0.safetensors", min(training.glob("held_out/*"))]
    damaged += [project / "work/catalogue.json", min(project.glob("work/pose/*/*.json"))]
    originals = [path.read_bytes() for path in damaged]
    for path, original in zip(damaged, originals):
        path.write_bytes(original[: len(original) // 2])
    (run / "bouts.parquet").unlink()
    for stage in ("preprocess", "train", "tune"):
        assert f" {stage} --work" in refused(capsys, "export", "--out", "tables")
        egogat(stage)
    assert [path.read_bytes() for path in damaged] == originals and (run / "bouts.parquet").exists()


def test_pruning_leaves_the_users_files(tmp_path):
    old, new = "a.0123456789ab", "a.ba9876543210"
    kept = [f"{new}.npy", "b.0123456789ab.npy", "a.notes.txt", f"{old}.npy.bak", f"{old} copy.npy", "my.partial.npy"]
    for name in [*kept, f"{old}.npy", f"{old}.seen.npy", f"{old}.json", f".{new}.77.partial.npy"]:
        (tmp_path / name).touch()
    prune(tmp_path, [new])
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(kept)


def test_a_file_that_excel_holds_open_gets_its_own_remedy(tmp_path, monkeypatch):
    def denied(source, target):
        raise PermissionError(errno.EACCES, "Access is denied", str(source))

    write_json(tmp_path / "a.json", 1)
    monkeypatch.setattr(Path, "replace", denied)
    with pytest.raises(errors.InputError) as refusal:
        write_json(tmp_path / "a.json", 2)
    assert "Excel" in refusal.value.remedy and "disk" not in refusal.value.remedy
    assert json.loads((tmp_path / "a.json").read_text()) == 1


@pytest.mark.parametrize(
    ("started", "package", "tune", "check"),
    [
        ("05_predict.py", "lib", "python 04_tune_thresholds.py", "python -m lib check"),
        ("lib/__main__.py", "lib", "python -m lib tune", "python -m lib check"),
        ("bin/egogat", "egogat", "egogat tune", "egogat check"),
        ("egogat/__main__.py", "egogat", "python -m egogat tune", "python -m egogat check"),
    ],
)
def test_messages_name_a_command_as_the_user_calls_it(monkeypatch, started, package, tune, check):
    monkeypatch.setattr(sys, "argv", [started])
    monkeypatch.setattr(errors, "__package__", package)
    assert (errors.command_line("tune"), errors.command_line("check")) == (tune, check)
