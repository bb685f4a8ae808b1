"""Cleaning and the skeleton, each kernel against plain numpy."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import CubicHermiteSpline

from lib.config import Settings
from lib.data import recording as r
from lib.data import skeleton as names
from lib.data.tracks import Tracks
from lib.data.video import Landmark
from lib.errors import InputError
from lib.pose import skeleton
from lib.pose.cleaning import drop_jumps, fill_gaps, mend_identities
from lib.pose.loading import prepare
from lib.pose.plane import distance_to

BODY = {"nose": 8, "head": 6.8, "ear_left": 6.4 - 0.64j, "ear_right": 6.4 + 0.64j, "neck": 5.6, "body_center": 3.6}
BODY |= {"lateral_left": 3.6 - 1j, "lateral_right": 3.6 + 1j, "hip_left": 2 - 1j, "hip_right": 2 + 1j, "tail_base": 0}
BODY |= {"forepaw_left": 5.2 - 1j, "forepaw_right": 5.2 + 1j, "hindpaw_left": 1.6 - 1j, "hindpaw_right": 1.6 + 1j}


def walk(frames=400, tracks=3, missing=0.3, seed=0):
    rng = np.random.default_rng(seed)
    points = (rng.normal(size=(frames, tracks)) + 1j * rng.normal(size=(frames, tracks))).cumsum(axis=0)
    points[rng.random(points.shape) < missing] = np.nan + 1j * np.nan
    return points.astype(np.complex64)


def walking_mouse(parts, frames=60):
    """One straight mouse, walking along +x, at 1 px/cm."""
    points = np.array([BODY.get(part, -3) for part in parts]) + 20 + 20j + 0.1 * np.arange(frames)[:, None, None]
    return Tracks(r.as_xy(points.astype(np.complex64)), ["1"], list(parts))


def prepared(tracks, fps=30):
    return prepare(tracks, fps, 1, Settings())[0]


@pytest.mark.parametrize("fps", [10, 30, 120])
def test_jump_filter_equals_plain_loop(fps):
    points = walk()
    points[::17] += 40
    expected = points.copy()
    for track in expected.T:
        kept = None
        for frame in np.flatnonzero(~np.isnan(track)):
            if kept is not None and abs(track[frame] - track[kept]) > 200 * max((frame - kept) / fps, 1 / 30):
                track[frame] = np.nan
            else:
                kept = frame
    before = np.isnan(points).sum()
    drop_jumps(points, float(fps), 200.0)
    assert np.isnan(points).sum() > before
    np.testing.assert_array_equal(np.isnan(points), np.isnan(expected))


def test_gap_fill_equals_scipy_spline():
    track = np.array([0, 1, np.nan, np.nan, np.nan, 9, 9.5]) * (0.6 + 0.8j)
    points = track[:, None].astype(np.complex64)
    fill_gaps(points, 10)
    expected = CubicHermiteSpline([1, 5], [1, 9], [1, 0.5])([2, 3, 4]) * (0.6 + 0.8j)
    np.testing.assert_allclose(points[2:5, 0], expected, atol=1e-5)


def test_gap_fill_never_overshoots_and_leaves_long_gaps_and_edges():
    points = walk(missing=0.6)
    points[:5] = points[100:110] = np.nan
    points[[99, 110]] = 1
    filled = points.copy()
    fill_gaps(filled, 10)
    assert np.isnan(filled[:5]).all() and np.isnan(filled[100:110]).all()
    assert np.isnan(filled).sum() < np.isnan(points).sum() / 2
    for axis in (np.real, np.imag):
        known = pd.DataFrame(np.where(np.isnan(points), np.nan, axis(points)))
        ends, values = (known.ffill(), known.bfill()), np.where(np.isnan(filled), np.nan, axis(filled))
        assert not (values < np.minimum(*ends) - 1e-4).to_numpy().any()
        assert not (values > np.maximum(*ends) + 1e-4).to_numpy().any()


@pytest.mark.parametrize(
    ("fps", "gap", "is_filled"), [(10, 2, True), (10, 4, False), (120, 30, True), (120, 45, False)]
)
def test_the_longest_filled_gap_is_a_time(fps, gap, is_filled):
    tracks = walking_mouse(["nose", "tail_base"])
    tracks.xy[5 : 5 + gap, 0, 0] = np.nan
    recording = prepared(tracks, fps)
    assert np.isfinite(recording.pose[6, 0, r.NOSE]).all() == is_filled
    assert not recording.seen[6, 0, r.NOSE] and recording.seen[6, 0, r.TAIL_BASE]


def test_unify_equals_plain_numpy():
    parts = ["head", "body_center", "tail_base"]
    points = walk(tracks=6, missing=0).reshape(-1, 2, 3)
    mapping = skeleton.Skeleton(parts)
    nodes, seen = mapping.unify(points, np.ones(points.shape, bool), 10.0)
    head, center, tail = np.moveaxis(points, -1, 0)
    stations = np.array([skeleton.STATION[part] for part in parts])
    slope = points @ (stations - stations.mean())
    axis = 10 * slope / abs(slope)
    left = -1j * axis
    expected = [head + 0.15 * axis, head + 0.08 * left, head - 0.08 * left, 0.6 * head + 0.4 * center, center]
    expected += [center + 0.12 * left, center - 0.12 * left, tail]
    np.testing.assert_allclose(nodes[..., : r.TAIL_TIP], np.stack(expected, axis=-1), atol=1e-3)
    assert np.isnan(nodes[..., r.TAIL_TIP :]).all() and (seen == ~np.isnan(nodes)).all()
    assert mapping.virtual.tolist() == [True, True, True, True, False, True, True, False, False, False]


def assert_is_a_mouse(parts):
    recording = prepared(walking_mouse(parts))
    nodes = r.as_complex(recording.pose)[0, 0, : r.TAIL_TIP] - 20 - 20j
    true = [BODY[part] for part in (*r.NODES[:5], "lateral_left", "lateral_right", "tail_base")]
    assert abs(nodes - true).max() < 1.7, parts
    assert nodes[r.EAR_LEFT].imag < 0 < nodes[r.EAR_RIGHT].imag and nodes[r.SIDE_LEFT].imag < 0
    assert recording.body_length_cm == pytest.approx(8, abs=0.1 if "tail_base" in parts else 0.4)


@pytest.mark.parametrize("front", [["nose"], ["head"], ["neck"], ["ear_left", "ear_right"], ["head", "body_center"]])
def test_the_two_ends_give_a_whole_skeleton(front):
    assert_is_a_mouse([*front, "tail_base"])


def test_every_competition_skeleton_unifies(shared):
    skeletons = [json.loads(text) for text in set(pd.read_csv(shared / "competition/train.csv").body_parts_tracked)]
    assert len(skeletons) == 10
    for parts in skeletons:
        parts = names.part_names(parts, {})
        assert_is_a_mouse(parts)
        assert len(skeleton.Skeleton(parts).measured) == len(parts)


def test_a_lost_point_takes_no_others_with_it():
    tracks = walking_mouse(["head", "tail_base"])
    tracks.xy[10:40, 0, 1] = np.nan
    pose = prepared(tracks).pose
    assert np.isnan(pose[20, 0, r.TAIL_BASE]).all()
    assert np.isfinite(pose[20, 0, [r.NOSE, r.EAR_LEFT, r.NECK]]).all()


def test_part_names():
    assert names.match_parts(["tail", "L_ear", "Snout", "tailbase"], {}) == {"ear_left": 1, "nose": 2, "tail_base": 3}
    assert names.match_parts(["rump", "tail"], {"tail_base": "rump"}) == {"tail_base": 0}
    with pytest.raises(InputError, match="fewer than two"):
        names.require_skeleton(["snout"], "cage3.csv")


@pytest.mark.parametrize(
    ("left", "right"),
    [("L_forepaw", "R_forepaw"), ("pawFL", "pawFR"), ("front left paw", "front right paw"), ("leftEye", "rightEye")],
)
def test_any_part_is_mirrored_by_its_name(left, right):
    left, right, middle = names.part_names([left, right, "Spine 1"], {})
    assert left.endswith("_left") and names.mirrored_part(left) == right and names.mirrored_part(right) == left
    assert names.mirrored_part(middle) == middle == "spine1"


def test_two_parts_never_share_a_name():
    assert names.part_names(["snout", "nose", "paw", "Paw"], {"nose": "snout"}) == ["nose", "nose2", "paw", "paw2"]


@pytest.mark.parametrize(
    "parts", [["nose", "body_center"], ["nose", "ear_left", "ear_right"], [part for part in BODY if "paw" in part]]
)
def test_a_skeleton_without_a_tail_base_is_whole(parts):
    assert_is_a_mouse(parts)


def test_parts_of_unknown_meaning_are_all_kept():
    tracks = walking_mouse(["nose", "neck", "tail_base"])
    recording = prepared(replace(tracks, parts=["c", "a", "b"]))
    assert recording.nodes[len(r.NODES) :] == ("b", "c") and recording.seen[..., r.BODY_NODES].all()
    np.testing.assert_array_equal(recording.pose[:, :, recording.nodes.index("c")], tracks.xy[:, :, 0])


def roaming(animals, frames=900):
    """Mice of length 8 that wander through one another's paths."""
    rng = np.random.default_rng(animals)
    time, phase = np.arange(frames)[:, None] / 60, rng.uniform(0, 6, (2, animals))
    center = 15 * np.sin(time * rng.uniform(1, 2, animals) + phase[0]) + 15j * np.sin(time + phase[1])
    heading = np.exp(1j * (time + phase[0]))
    jitter = rng.normal(0, 0.1, (frames, animals, 3))
    return (center[..., None] + heading[..., None] * np.array([4, 0, -4]) + jitter).astype(np.complex64)


@pytest.mark.parametrize("animals", [2, 3, 4, 6])
def test_flickering_identities_are_mended_and_good_ones_are_left(animals):
    truth = roaming(animals)
    truth[300:320, 0] = np.nan
    points = truth.copy()
    assert mend_identities(points, 30, 8) == 0
    flickers = [*range(5, 290, 13), *range(400, 430)]
    points[flickers, :2] = points[flickers, 1::-1]
    assert mend_identities(points, 30, 8) == len(flickers) / len(truth)
    np.testing.assert_array_equal(points, truth)


@pytest.mark.parametrize("animals", [2, 4])
def test_identities_that_were_never_tracked_are_joined_up(animals):
    truth, rng = roaming(animals), np.random.default_rng(0)
    points = np.stack([rng.permutation(frame) for frame in truth])
    mend_identities(points, 30, 8)
    order = [int(abs(points[0, :, 0] - animal[0]).argmin()) for animal in truth[0]]
    np.testing.assert_array_equal(points[:, order], truth)


def test_the_distance_to_a_landmark_is_negative_inside():
    points = np.array([1 + 1j, 7 + 8j, 2 - 1j])
    square = Landmark("zone", [[0, 0], [4, 0], [4, 4], [0, 4]])
    np.testing.assert_allclose(distance_to(square, points), [-1, 5, 1])
    np.testing.assert_allclose(distance_to(Landmark("cup", [[1, 1]], 2), points[:1]), [-2])
