"""The Python interface."""

import numpy as np
import pandas as pd
import pytest

import lib
from lib.io.submission import read_submission
from lib.io.tracking import read_tracking


def test_the_api_gives_the_submissions_bouts_from_a_file_or_an_array(trained):
    video = pd.read_csv(trained / "data/test.csv").iloc[0]
    path = trained / f"data/test_tracking/{video.lab_id}/{video.video_id}.parquet"
    model, tracks = lib.load_model(trained / "work/model"), read_tracking(path)
    scale = video.frames_per_second, video.pix_per_cm_approx
    from_file = model.predict(path, *scale, lab=video.lab_id)
    from_array = model.predict(tracks.xy, *scale, body_parts=tracks.parts, animals=["1", "2"], lab=video.lab_id)
    pd.testing.assert_frame_equal(from_file, from_array)
    np.testing.assert_array_equal(tracks.xy, read_tracking(path).xy)
    expected = read_submission(trained / "sub.csv").query("video_id == @video.video_id")
    frames = [(t.stop_frame - t.start_frame).groupby(t.action).sum() for t in (from_file, expected)]
    pd.testing.assert_series_equal(*frames, rtol=0.1)  # the API knows no animal ids
    assert from_file.confidence.between(0, 1).all()
    with pytest.warns(UserWarning, match="cm long"):
        model.predict(path, scale[0], scale[1] / 2)
    with pytest.raises(lib.InputError, match="body_parts"):
        model.predict(tracks.xy, 30)
