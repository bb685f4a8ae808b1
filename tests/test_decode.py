"""Decoding and thresholds."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

from lib.config import make_settings
from lib.data.catalogue import Bout, Entry, PoseFacts
from lib.data.video import Video
from lib.io.tracking import read_annotation
from lib.predict import thresholds
from lib.predict.decode import Threshold, decode, median_filter, moving_average, smooth

SETTINGS = make_settings(changes={"smoothing": "median", "smooth_s": 5 / 30, "tie_break": "z_score"})
UNIT = st.floats(0, 1, width=32)
PROBABILITIES = arrays(np.float32, st.tuples(st.integers(1, 4), st.integers(1, 60)), elements=UNIT)


@given(PROBABILITIES, st.integers(1, 9))
def test_filters_equal_scipy_and_pandas(values, half):
    np.testing.assert_array_equal(
        median_filter(values, half), ndimage.median_filter(values, (1, 2 * half + 1), mode="nearest")
    )
    expected = pd.DataFrame(values.T).ewm(alpha=1 / (half + 1), adjust=False).mean().to_numpy().T
    np.testing.assert_allclose(moving_average(values, 1 / (half + 1)), expected, atol=1e-5)


@given(PROBABILITIES, st.data(), st.sampled_from([10, 30, 120]), st.sampled_from(["z_score", "argmax", "priority"]))
def test_decoded_bouts_never_overlap(values, data, fps, tie_break):
    cuts = [Threshold(data.draw(UNIT), data.draw(UNIT)) for _ in values]
    settings = make_settings(changes={"tie_break": tie_break})
    bouts = decode(smooth(values, fps, settings), cuts, fps, settings, exclusive=True)
    assert all(0 <= start < stop <= values.shape[1] for _, start, stop in bouts)
    assert all(first[2] <= second[1] for first, second in pairwise(bouts))


def test_z_scores_equal_plain_numpy():
    values = np.random.default_rng(0).random((3, 500), np.float32)
    cuts = np.array([[0.5, 0.3], [0.7, 0.05], [0.6, 0.2]])
    z = (values - cuts[:, :1]) / cuts[:, 1:]
    labels = np.full(500, -1)
    for row, start, stop in decode(
        values, cuts, 30, make_settings(changes={"tie_break": "z_score", "merge_gap_s": 0}), True
    ):
        labels[start:stop] = row
    np.testing.assert_array_equal(labels, np.where(z.max(axis=0) >= 0, z.argmax(axis=0), -1))


def test_short_gaps_merge_but_never_across_another_action():
    text = "aa.........aa..........aa.b.aa"
    values = np.array([[letter == action for letter in text] for action in "ab"], np.float32)
    cuts = [Threshold(0.5, 0.1)] * 2
    assert decode(values, cuts, 30, SETTINGS, True).tolist() == [[0, 0, 13], [0, 23, 25], [1, 26, 27], [0, 28, 30]]
    assert decode(values, cuts, 30, SETTINGS, False).tolist() == [[0, 0, 13], [0, 23, 30], [1, 26, 27]]


def bouts_tally(lab, inside, outside, bouts):
    labels = np.tile([1] * 20 + [0] * 20 + [-1] * 20, bouts)
    return thresholds.histogram(1, lab, "sniff", np.choose(labels + 1, [0.99, outside, inside]), labels)


def test_a_lab_gets_its_own_threshold_only_with_enough_bouts_and_never_an_action_it_did_not_show():
    histograms = [
        bouts_tally("low", 0.3, 0.1, 200),
        bouts_tally("high", 0.9, 0.7, 100),
        bouts_tally("few", 0.9, 0.8, 2),
    ]
    found = thresholds.tune(histograms, {"low": ["sniff"], "high": ["sniff"], "few": ["sniff"], "none": []}, 10)
    assert 0.1 < found.of("low")["sniff"].threshold <= 0.3 and 0.7 < found.of("high")["sniff"].threshold <= 0.9
    assert found.of("few") == found.of("never seen") == found.pooled
    assert found.of("none") == {}


@pytest.mark.parametrize(("lab", "published"), [("JovialSwallow", 0.45), ("SparklingTapir", 0.67)])
def test_decoding_real_probabilities(shared, lab, published):
    """Median filter, cross-fitted thresholds and gap filling, each action on its own."""
    fps = pd.read_csv(shared / "competition/train.csv", index_col="video_id").frames_per_second
    table, tracks = pd.read_parquet(shared / f"probabilities/{lab}.parquet"), []
    for (video, agent, target, action), rows in table.groupby(["video_id", "agent_id", "target_id", "action"]):
        path = shared / f"competition/train_annotation/{lab}/{video}.parquet"
        values = np.zeros((1, rows.video_frame.max() + 1), np.float32)
        values[0, rows.video_frame] = rows.probability
        facts = PoseFacts("", values.shape[1], [1, 2], [0, 0], [], 1, 8, 0)
        entry = Entry(
            Video(video, lab, "train", fps[video]), facts, bouts=[Bout(*b) for b in read_annotation(path).values]
        )
        labels, smoothed = entry.frame_labels((agent, target), [action])[0], smooth(values, fps[video], SETTINGS)
        tracks.append((thresholds.histogram(video, lab, action, smoothed[0], labels), smoothed, labels))
    counts = {}
    for own, smoothed, labels in tracks:
        cut = thresholds.choose_threshold([t for t, _, _ in tracks if t.action == own.action and t.video != own.video])
        found = np.zeros(len(labels), bool)
        for _, start, stop in decode(smoothed, [cut], fps[own.video], SETTINGS, exclusive=False):
            found[start:stop] = True
        counts[own.action] = counts.get(own.action, 0) + np.array([2 * labels[found].sum(), found.sum() + labels.sum()])
    assert np.mean([hits / total for hits, total in counts.values()]) == pytest.approx(published, abs=0.015)
