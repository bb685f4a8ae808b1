"""The folders that commands fill: what a rerun replaces, and what it must never touch."""

import json
import os
from pathlib import Path

import pytest

from lib.errors import InputError
from lib.io.output_folder import output_folder

RECORD = "written_by_test.json"


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def fill(out, files):
    with output_folder(out, "test") as folder:
        put(folder, files)


def texts(out):
    paths = (path for path in out.rglob("*") if path.is_file() and path.name != RECORD)
    return {path.relative_to(out).as_posix(): path.read_text(encoding="utf-8") for path in paths}


def test_a_rerun_replaces_its_own_files_and_keeps_the_dates_of_identical_ones(tmp_path):
    fill(tmp_path, {"same.csv": "1", "changed.csv": "1", "a/b/gone.csv": "1"})
    put(tmp_path, {"notes.txt": "mine"})
    os.utime(tmp_path / "same.csv", (1000, 1000))
    fill(tmp_path, {"same.csv": "1", "changed.csv": "2", "c/new.csv": "2"})
    assert texts(tmp_path) == {"same.csv": "1", "changed.csv": "2", "c/new.csv": "2", "notes.txt": "mine"}
    assert (tmp_path / "same.csv").stat().st_mtime == 1000 and not (tmp_path / "a").exists()


def test_no_edit_is_lost(tmp_path):
    fill(tmp_path, {"a.csv": "1", "gone.csv": "1"})
    put(tmp_path, {"a.csv": "first", "gone.csv": "edit"})
    fill(tmp_path, {"a.csv": "1"})
    put(tmp_path, {"a.csv": "second"})
    fill(tmp_path, {"a.csv": "1"})
    kept = {"a.edited1.csv": "first", "a.edited2.csv": "second", "gone.edited1.csv": "edit"}
    assert texts(tmp_path) == {"a.csv": "1"} | kept


@pytest.mark.parametrize("name", ["gone.csv", "b.csv/inside.txt", "c", RECORD])
def test_a_file_in_the_way_changes_nothing(tmp_path, name):
    fill(tmp_path, {"a.csv": "1", "gone.csv": "1"})
    fill(tmp_path, {"a.csv": "1"})
    put(tmp_path, {name: "mine"})
    before = texts(tmp_path)
    with pytest.raises(InputError):
        fill(tmp_path, {"a.csv": "2", "gone.csv": "2", "b.csv": "2", "c/d.csv": "2"})
    assert texts(tmp_path) == before and (tmp_path / name).read_text(encoding="utf-8") == "mine"


def test_a_failed_move_undoes_the_others_and_claims_no_name(tmp_path, monkeypatch):
    fill(tmp_path, {"a.csv": "1", "b.csv": "1"})
    put(tmp_path, {"a.csv": "edit"})
    record, move = (tmp_path / RECORD).read_bytes(), Path.replace

    def locked(source, target):
        if target == tmp_path / "c.csv":
            raise PermissionError(13, "in use by another program")
        return move(source, target)

    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(InputError, match="in use"):
        fill(tmp_path, {"a.csv": "2", "b.csv": "2", "c.csv": "2"})
    assert texts(tmp_path) == {"a.csv": "edit", "b.csv": "1"} and (tmp_path / RECORD).read_bytes() == record


def test_what_a_killed_run_left_is_cleared_but_a_live_one_is_not_disturbed(tmp_path):
    put(tmp_path, {".test.partial/run/new/half.csv": "0"})
    with output_folder(tmp_path, "test") as folder:
        put(folder, {"a.csv": "1"})
        with pytest.raises(InputError, match="another test"):
            fill(tmp_path, {"a.csv": "2"})
    assert texts(tmp_path) == {"a.csv": "1"} and not list(tmp_path.glob(".*"))


def test_a_record_cannot_claim_files_outside_its_folder(tmp_path):
    fill(tmp_path / "out", {"a.csv": "1"})
    put(tmp_path, {"theirs.csv": "1"})
    ((_, checksum),) = json.loads((tmp_path / "out" / RECORD).read_bytes())["files"]
    files = [[name, checksum] for name in ("../theirs.csv", str(tmp_path / "theirs.csv"))]
    put(tmp_path / "out", {RECORD: json.dumps({"files": files})})
    fill(tmp_path / "out", {})
    assert (tmp_path / "theirs.csv").exists()
