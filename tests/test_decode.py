"""From probabilities to bouts, and the rule for when an animal is there."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

from lib.data.spans import as_mask
from lib.pose.cleaning import tracked_spans
from lib.predict.decode import Threshold, decode, median_filter, moving_average, running_mean, smooth_row

UNIT = st.floats(0, 1, width=32)
PROBABILITIES = arrays(np.float32, st.tuples(st.integers(1, 4), st.integers(1, 60)), elements=UNIT)


def all_rivals(rows):
    return ~np.eye(rows, dtype=bool)


def decoded(text, threshold, rivals):
    """Actions a and b in 10 frames a second. A frame marked ? has no animal."""
    values = np.array([[letter == action for letter in text] for action in "ab"], np.float32)
    allowed = np.array([[letter != "?" for letter in text]] * 2)
    found = decode(values, [threshold] * 2, rivals, 10, "argmax", allowed)
    return "".join(".abX"[a + 2 * b] for a, b in found.T.tolist())


@given(arrays(np.float32, st.integers(1, 60), elements=UNIT), st.integers(1, 9))
def test_filters_equal_scipy_and_pandas(values, half):
    size = 2 * half + 1
    np.testing.assert_array_equal(median_filter(values, half), ndimage.median_filter(values, size, mode="nearest"))
    expected = ndimage.uniform_filter1d(values, size, mode="nearest")
    np.testing.assert_allclose(running_mean(values, half), expected, atol=1e-5)
    expected = pd.Series(values).ewm(alpha=1 / (half + 1), adjust=False).mean()
    np.testing.assert_allclose(moving_average(values, 1 / (half + 1)), expected, atol=1e-5)


def test_the_gaussian_is_as_wide_as_a_running_mean_of_its_length():
    spike = (np.arange(301) == 150).astype(np.float32)
    expected = ndimage.gaussian_filter1d(spike, 60 / 12**0.5)
    np.testing.assert_allclose(smooth_row(spike, 2.0, 30, "gaussian"), expected, atol=0.1 * expected.max())


@given(PROBABILITIES, st.data(), st.sampled_from([10, 30, 120]), st.sampled_from(["z_score", "argmax", "priority"]))
def test_rivals_never_share_a_frame_and_nothing_is_found_where_it_is_not_allowed(values, data, fps, tie_break):
    thresholds = [Threshold(*(data.draw(UNIT) for _ in Threshold._fields)) for _ in values]
    rivals = np.triu(data.draw(arrays(bool, (len(values), len(values)))), 1)
    allowed = data.draw(arrays(bool, values.shape, fill=st.just(True)))
    found = decode(values, thresholds, rivals | rivals.T, fps, tie_break, allowed)
    assert not (found.astype(int) @ found.T)[rivals].any() and not (found & ~allowed).any()


def test_z_scores_equal_plain_numpy():
    values = np.random.default_rng(0).random((3, 500), np.float32)
    levels = np.array([[0.5, 0.3], [0.7, 0.05], [0.6, 0.2]])
    z = (values - levels[:, :1]) / levels[:, 1:]
    found = decode(values, [Threshold(*own) for own in levels], all_rivals(3), 30, "z_score", values >= 0)
    np.testing.assert_array_equal(found, (z == z.max(axis=0)) & (z >= 0))


def test_an_action_that_loses_to_one_rival_does_not_exclude_another():
    rivals = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], bool)
    values = np.array([[0.9], [0.8], [0.7]], np.float32)
    assert decode(values, [Threshold(0.5, 1)] * 3, rivals, 30, "argmax", values > 0).ravel().tolist() == [1, 0, 1]


def test_short_gaps_are_joined_but_never_across_a_rival_or_an_absence():
    joining = Threshold(0.5, 0.1, merge_gap_s=0.4)
    assert decoded("aa...aa....aa.b.aa?aa", joining, all_rivals(2)) == "aaaaaaa....aa.b.aa.aa"
    assert decoded("aa...aa....aa.b.aa?aa", joining, np.zeros((2, 2), bool)) == "aaaaaaa....aaaXaaa.aa"


def test_short_bouts_are_dropped_and_do_not_split_a_rival():
    threshold = Threshold(0.5, 0.1, merge_gap_s=0.4, min_bout_s=0.3)
    assert decoded("aa.....a.a.....aaa.b.aaa", threshold, all_rivals(2)) == ".......aaa.....aaaaaaaaa"


@pytest.mark.parametrize("fps", [10, 30])
@pytest.mark.parametrize(
    ("seen_s", "strays_s", "there_s"),
    [
        ([[60, 300]], [18, 55], [[60, 300]]),  # stray points before it enters
        ([[5, 5.5], [60, 300]], [], [[60, 300]]),  # a hand, for a moment
        ([[0, 60]], [100], [[0, 60]]),  # it leaves
        ([[0, 50], [79, 300]], [58, 66, 74], [[0, 50], [79, 300]]),  # a long gap
        ([[0, 50], [56, 300]], [], [[0, 300]]),  # lost in a fight
        ([], [], []),
    ],
)
def test_when_an_animal_is_there(fps, seen_s, strays_s, there_s):
    seen = np.repeat(as_mask(np.multiply(seen_s, fps).astype(int), 300 * fps)[:, None], 8, axis=1)
    seen[np.multiply(strays_s, fps).astype(int), 0] = True
    assert (tracked_spans(seen, fps) / fps).tolist() == there_s


def test_glimpses_between_long_losses_are_no_tracking():
    seen = np.repeat(np.arange(3000)[:, None] % 300 < 30, 8, axis=1)
    assert not len(tracked_spans(seen, 30))


def test_an_animal_is_there_in_a_recording_of_a_few_frames():
    assert [tracked_spans(np.ones((frames, 8), bool), 30).tolist() for frames in (1, 9)] == [[[0, 1]], [[0, 9]]]
