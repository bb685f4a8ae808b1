"""Saved models open in every later release."""

import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lib
from lib.config import Settings
from lib.data.declarations import Declarations
from lib.data.video import Video
from lib.io.tracking import read_tracking
from lib.pose import columns, features
from lib.pose.loading import clean_tracks
from lib.predict.model_folder import FORMAT

SAVED = Path(__file__).parent / "model_format_2"


@pytest.mark.parametrize("number", range(2, FORMAT + 1))
def test_a_model_of_each_format_finds_what_it_found_when_it_was_saved(number):
    saved = SAVED.with_name(f"model_format_{number}")
    found = lib.load_model(saved / "model").predict(saved / "pose.parquet", 30, 18, landmarks={"cup": (200, 150)})
    expected = pd.read_csv(saved / "bouts.csv", dtype={"agent": str, "target": str})
    pd.testing.assert_frame_equal(found[["agent", "target", "action"]], expected[["agent", "target", "action"]])
    np.testing.assert_allclose(found[["start_frame", "stop_frame"]], expected[["start_frame", "stop_frame"]], atol=2)
    np.testing.assert_allclose(found.confidence, expected.confidence, atol=0.03)


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("model.json", b'"format": 2', b'"format": 9', "format 9"),
        ("model.json", b"agent.nose.speed", b"agent.nose.haste", "agent.nose.haste"),
        ("model.json", b'"thresholds"', b'"limits"', "damaged"),
        ("model.json", b'"blocks": 2', b'"blocks": 3', "do not fit"),
        ("member_0.safetensors", b"dtype", b"", "cannot be read"),
    ],
)
def test_another_format_or_a_damaged_model_is_refused(tmp_path, file, old, new, cause):
    shutil.copytree(SAVED / "model", tmp_path / "model")
    (tmp_path / "model" / file).write_bytes((SAVED / "model" / file).read_bytes().replace(old, new))
    with pytest.raises(lib.InputError, match=cause):
        lib.load_model(tmp_path / "model")


def test_a_new_feature_leaves_saved_models_as_they_were(monkeypatch):
    def predicted():
        return lib.load_model(SAVED / "model").predict(SAVED / "pose.parquet", 30, 18)

    before, names, values = predicted(), columns.sighting_columns, features.sighting_features
    monkeypatch.setattr(columns, "sighting_columns", lambda: [columns.Column("sighted_0s.new"), *names()])
    monkeypatch.setattr(features, "sighting_features", lambda *given: np.insert(values(*given), 0, 9, axis=1))
    pd.testing.assert_frame_equal(predicted(), before)
    monkeypatch.setattr(columns, "sighting_columns", names)  # the values alone move, which must show
    assert not predicted().equals(before)


def test_a_recording_is_known_by_the_checksum_that_format_2_stored():
    path = SAVED / "pose.parquet"
    facts = clean_tracks(read_tracking(path), Video(0, "", "test", 30, 18), Declarations(), Settings(), path, path)[1]
    assert facts.is_among(["653c05f5951f"]) and facts.is_among([facts.fingerprint]) and not facts.is_among(["0" * 12])


def test_format_2_takes_no_numbered_point_for_the_tails_tip():
    tracks, model = read_tracking(SAVED / "pose.parquet"), lib.load_model(SAVED / "model")
    parts = [part for part in tracks.parts if part not in ("tail_tip", "tail_midpoint")]
    xy = tracks.xy[:, :, [tracks.parts.index(part) for part in parts]]
    with_tail = np.concatenate([xy, xy[:, :, :3] + 40], axis=2)
    with warnings.catch_warnings(action="ignore"):
        found = model.predict(with_tail, 30, 18, body_parts=[*parts, "tail1", "tail2", "tail3"])
        pd.testing.assert_frame_equal(found, model.predict(xy, 30, 18, body_parts=parts))
