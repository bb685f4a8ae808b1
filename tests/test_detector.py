"""What the detector reports, with a small saved model: only while the animals are there, and only roles it learnt."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from lib.config import make_settings
from lib.data.catalogue import Entry
from lib.data.tracks import without_parts
from lib.data.video import Video
from lib.io.tracking import read_tracking
from lib.pose.loading import clean_tracks
from lib.predict.decode import Threshold, Thresholds, rows_of
from lib.predict.detector import Detector

SAVED = Path(__file__).parent / "model_format_2"


@pytest.fixture
def detector():
    return Detector(SAVED / "model", make_settings(changes={"workers": 1}))


def opened(detector, tracks):
    video, model = Video(1, "SimAlder", "test", 30, 18), detector.model
    recording, facts = clean_tracks(tracks, video, model.declarations, model.settings, SAVED, SAVED)
    return Entry(video, facts), recording


def test_a_stray_point_before_the_intruder_enters_starts_no_bout(detector):
    always = Thresholds(dict.fromkeys(["attack", "rear"], Threshold(0, 1)), {})
    decoder = replace(detector.model.decoder, reported=always)
    detector.model = replace(detector.model, decoder=decoder)
    tracks = read_tracking(SAVED / "pose.parquet")
    tracks.xy[:30, 1] = tracks.xy[31:300, 1] = np.nan
    found = {one.pair: one for one in detector.detect(*opened(detector, tracks))}
    assert found[1, 2].bouts[0].start == found[1, 2].covered[0, 0] == found[2, 2].bouts[0].start == 300
    assert found[1, 1].bouts[0].start == 0


def test_a_role_that_was_not_learnt_is_submitted_but_not_reported(detector):
    data = replace(detector.model.data, roles={"SimAlder": {"attack": {"mouse1": True, "mouse2": False}}})
    detector.model = replace(detector.model, data=data)
    entry, recording = opened(detector, read_tracking(SAVED / "pose.parquet"))
    reported = rows_of({one.pair: one.actions for one in detector.detect(entry, recording)})
    assert set(rows_of(detector.model.listed(entry))) - set(reported) == {((2, 1), "attack")}


def test_the_skeleton_warning_sees_a_missing_tail_point(detector):
    tracks = read_tracking(SAVED / "pose.parquet")
    whole, _ = opened(detector, tracks)
    detector.model = replace(detector.model, data=replace(detector.model.data, parts=[whole.pose.parts]))
    short, _ = opened(detector, without_parts(tracks, ["tail_midpoint"]))
    assert not detector.warnings(whole) and "lacks tail_midpoint" in detector.warnings(short)[0]
