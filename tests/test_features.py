"""Features: their symmetries, and each kernel against plain numpy."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from lib.config import Settings
from lib.data import recording as r
from lib.data.tracks import Tracks
from lib.data.video import Landmark
from lib.pose import columns as c
from lib.pose import features, sightings
from lib.pose.loading import prepare
from lib.pose.motion import UNSEEN_LIMIT_S, measure_motion
from lib.simulate.video import Scene, simulate_video

PARTS = ["nose", "ear_left", "ear_right", "neck", "hip_left", "hip_right", "tail_base", "tail_midpoint", "tail_tip"]
PARTS += ["forepaw_left", "forepaw_right"]
RATE = 7.5
NODES = (*r.GRAPH, "forepaw_left", "forepaw_right", "tail_midpoint")
GROUPS = c.column_groups(NODES, ["cup"])
NAMES = [column.name for group in GROUPS.values() for column in group]
NODE_COLUMNS = len(GROUPS["nodes"])
EVERYTHING = c.Inputs(tuple(NAMES[:NODE_COLUMNS]), tuple(NAMES[NODE_COLUMNS:]), NODES, ("cup",))
SIGHTED = np.array([name.startswith("sighted") for name in NAMES])
NOT_ARENA = np.array(["arena" not in name for name in NAMES])


def make_tracks(parts=PARTS, mice=2, frames=900):
    xy, _ = simulate_video(Scene(parts, mice, 30.0), frames, np.random.default_rng(1))
    xy[300:340, 0, 0] = xy[500:530, -1] = np.nan
    return Tracks(xy, [str(i + 1) for i in range(mice)], list(parts))


def record(tracks, px_per_cm=12.0):
    return prepare(tracks, 30.0, px_per_cm, Settings())[0]


def rows_of(recording, pair=(0, 1), inputs=EVERYTHING, **options):
    own = features.Features(recording, inputs, Settings(rate=RATE, **options))
    return own.rows(pair, 0, own.steps) / c.FIXED_POINT


def motion_of(recording):
    return measure_motion(recording, RATE, c.Inputs((), ()))


def with_cup(recording, x=20):
    return replace(recording, landmarks=(Landmark("cup", [[x, 15]], 2),))


def moved(tracks, change):
    return replace(tracks, xy=r.as_xy(change(r.as_complex(tracks.xy)).astype(np.complex64)))


def assert_same(a, b):
    """Stored lengths are square roots, which blow rounding up near 0: compare what they stand for."""
    np.testing.assert_allclose(a * abs(a), b * abs(b), atol=0.01, rtol=2e-3)


@pytest.fixture(scope="module", params=[PARTS, ["head", "body_center", "tail_base"]], ids=["mouse", "three parts"])
def tracks(request):
    return make_tracks(request.param)


def test_unchanged_by_moving_and_by_scale(tracks):
    rows = rows_of(record(tracks))
    assert np.isfinite(rows).all() and (rows.std(axis=0) > 0).mean() > 0.55
    assert_same(rows_of(record(moved(tracks, lambda z: z + 300 - 70j))), rows)
    assert_same(rows_of(record(moved(tracks, lambda z: z * 2.5), px_per_cm=30.0)), rows)


def test_unchanged_by_rotation_apart_from_the_arena(tracks):
    turned = record(moved(tracks, lambda z: z * np.exp(0.7j)))
    assert_same(rows_of(turned)[:, NOT_ARENA], rows_of(record(tracks))[:, NOT_ARENA])
    assert abs(rows_of(turned, view="arena") - rows_of(record(tracks), view="arena"))[:, :2].max() > 0.3


def test_mirror_and_swap_are_permutations(tracks):
    rows, (places, signs) = rows_of(with_cup(record(tracks))), EVERYTHING.views
    exchanged = [part.replace("left", "R").replace("right", "left").replace("R", "right") for part in tracks.parts]
    mirrored = replace(moved(tracks, lambda z: -z.conjugate()), parts=exchanged)
    for view, (mirror, pair) in enumerate([(False, (0, 1)), (True, (0, 1)), (False, (1, 0)), (True, (1, 0))]):
        recording = with_cup(record(mirrored), -20) if mirror else with_cup(record(tracks))
        assert_same(rows_of(recording, pair), rows[:, places[view]] * signs[view])


def test_stretches_join_into_the_whole(tracks, monkeypatch):
    monkeypatch.setattr(features, "STRETCH", 50)
    stretches = features.Features(record(tracks), EVERYTHING, Settings(rate=RATE)).stretches((0, 1))
    np.testing.assert_allclose(np.concatenate(list(stretches)), rows_of(record(tracks)) * c.FIXED_POINT, atol=1)


def test_features_are_taken_by_name(tracks):
    names = ("pair.gap", "contact.agent.nose.target.tail_base", "agent.length")
    rows = rows_of(record(tracks), inputs=c.Inputs(EVERYTHING.graph[:16], names))
    np.testing.assert_array_equal(rows[:, 16:], rows_of(record(tracks))[:, [NAMES.index(name) for name in names]])


def test_landmark_features_worked_out_by_hand():
    """A mouse walks along x at 8 cm/s, straight at a cup of radius 2 whose middle is at x = 40."""
    points = np.array([8, 0]) + 15j + np.arange(120)[:, None, None] * 8 / 30
    recording = record(Tracks(r.as_xy(points.astype(np.complex64)), ["1"], ["nose", "tail_base"]), px_per_cm=1.0)
    rows = pd.DataFrame(rows_of(with_cup(recording, 40), (0, 0)), columns=NAMES).filter(like="landmark.agent.cup.")
    nose = 8 + 41.5 * 8 / 30
    rows.columns = [name.split(".")[-1] for name in rows.columns]
    expected = {"nose_distance": ((38 - nose) / 8) ** 0.5, "tail_base_distance": ((46 - nose) / 8) ** 0.5}
    expected |= {"bearing_sin": 0, "bearing_cos": 1, "gaze_cos": 1, "nose_approach": 1, "tail_tip_distance": 0}
    expected |= {"nose_contact": 3 * np.exp((nose - 38) / 4)}
    assert rows.loc[10, list(expected)].to_dict() == pytest.approx(expected, abs=2e-3)
    assert rows.nose_distance.iloc[-1] < 0


def test_scaling_multiplies_columns(tracks, monkeypatch):
    monkeypatch.setattr(sightings, "MAX_MOVE", np.inf)
    recording = record(tracks)
    larger = rows_of(replace(recording, body_length_cm=recording.body_length_cm / 1.3))
    expected = rows_of(recording) * 1.3 ** np.array([column.sized / 2 for column in EVERYTHING.columns])
    scales = [not name.startswith("contact.") for name in NAMES]  # augmentation leaves what touches as it is
    assert_same(larger[:, scales], expected[:, scales])


def test_self_pairs_with_the_nearest_animal_or_none():
    recording = record(make_tracks(mice=3))
    centroid = motion_of(recording).centroid
    nearer = abs(centroid[1] - centroid[0]) <= abs(centroid[2] - centroid[0])
    expected = np.where(nearer[:, None], rows_of(recording, (0, 1)), rows_of(recording, (0, 2)))
    np.testing.assert_array_equal(rows_of(recording, (0, 0))[:, :NODE_COLUMNS], expected[:, :NODE_COLUMNS])
    alone = pd.DataFrame(rows_of(record(make_tracks(mice=1)), (0, 0)), columns=NAMES)
    assert (alone["agent.is_present"] == 1).all() and not alone.filter(regex=r"^(target|pair)\.").any(axis=None)
    assert not alone.filter(regex="sighted.*(other|distance|cos)").any(axis=None)
    np.testing.assert_array_equal(*(alone[f"sighted_0s.{end}_nose_to_own_tail"] for end in ("least", "most")))


def test_nothing_is_filled_before_an_animal_appears():
    tracks = make_tracks()
    tracks.xy[:200, 1] = np.nan
    target = pd.DataFrame(rows_of(record(tracks)), columns=NAMES).filter(regex=r"^target\.")
    assert not target[:50].any(axis=None) and target["target.is_present"][52:].all()


@pytest.mark.parametrize("fps", [10, 25, 120])
def test_speed_means_the_same_at_any_frame_rate(fps):
    time = np.arange(10 * fps) / fps
    pose = np.zeros((len(time), 1, len(r.NODES), 2), np.float32)
    pose[..., 0] = 16 * time[:, None, None] + np.arange(len(r.NODES))
    recording = r.Recording(pose, np.ones(pose.shape[:3], bool), np.zeros(len(r.NODES), bool), fps, [1], 8.0)
    motion = motion_of(recording)
    assert motion.speed.shape[1] == 75
    np.testing.assert_allclose(motion.speed[0, 1:-1], 2, rtol=1e-3)


def interpolated(values, backwards):
    at, known = np.arange(len(values)), ~np.isnan(values)
    return np.interp(at, at[known], values[known], left=None if backwards else np.nan)


def test_motion_equals_plain_numpy():
    recording = record(make_tracks())
    motion = motion_of(recording)
    for animal in range(2):
        points = r.as_complex(recording.pose)[:, animal, : len(r.GRAPH)].T.astype(complex) / recording.body_length_cm
        offsets = np.array([interpolated(track - points[r.CENTER], True) for track in points])
        estimates = np.ma.masked_invalid(points - offsets)[: r.TAIL_TIP].mean(axis=0).filled(np.nan)
        center = interpolated(np.where(np.isnan(points[r.CENTER]), estimates, points[r.CENTER]), False)
        points = np.where(np.isnan(points), center + offsets, points)
        moves = np.nan_to_num(np.diff(points, prepend=np.nan)) * 30
        seen = recording.seen[:, animal, : len(r.GRAPH)].T
        expected = {"position": points, "velocity": moves, "speed": abs(moves), "seen": seen}
        for name, values in (expected | {"shake": abs(np.diff(moves, prepend=0))}).items():
            steps = values.reshape(len(values), -1, 4).mean(axis=2).T
            np.testing.assert_allclose(getattr(motion, name)[animal, 2:], steps[2:], atol=1e-3, err_msg=name)
        last_seen = np.flatnonzero(motion.seen[animal, :, r.NOSE])
        wait = abs(np.arange(225)[:, None] - last_seen).min(axis=1) / RATE / UNSEEN_LIMIT_S
        np.testing.assert_allclose(motion.unseen_for[animal, :, r.NOSE], wait.clip(max=1), atol=1e-5)
    np.testing.assert_allclose(motion.centroid, motion.position[..., : r.TAIL_TIP].mean(axis=2), atol=1e-5)
    axis = motion.position[..., [r.NOSE, r.NECK, r.CENTER, r.TAIL_BASE]] @ [1, 1, -1, -1]
    np.testing.assert_allclose(motion.axis, axis / abs(axis), atol=1e-4)


def plain_features(m):
    """The agent's and the pair's columns. The target's follow from the test of swapping."""

    def root(x):
        return x / np.sqrt(abs(x) + 1e-12)

    def unit(z):
        return z / np.maximum(abs(z), 1e-3)

    def earlier(x):
        return np.concatenate([x[:1], x[:-1]])

    def vector(name, z):
        return {f"{name}_x": root(z).real, f"{name}_y": root(z).imag}

    def walls(z):
        left, top, right, bottom = m.arena
        return np.sort([np.minimum(z.real - left, right - z.real), np.minimum(z.imag - top, bottom - z.imag)], axis=0)

    (p, q), (v, w), up, out = m.position.mT, m.velocity.mT, 1j * m.axis.conj(), {}
    for n, node in enumerate(r.GRAPH):
        before, after = earlier(v[n]), earlier(v[n][::-1])[::-1]
        own = vector("from_agent", (p[n] - m.centroid[0]) * up[0]) | vector("velocity", v[n] * up[0])
        own |= vector("from_target", (p[n] - m.centroid[1]) * up[1])
        own |= vector("acceleration", (after - before) / 2 * up[0]) | vector(
            "jerk", (after - 2 * v[n] + before) * up[0]
        )
        own |= {name: root(getattr(m, name)[0, :, n]) for name in ("speed", "shake", "unseen_for")}
        own |= {"seen": m.seen[0, :, n], "virtual": m.virtual[n], "present": 1}
        out |= {f"agent.{node}.{name}": values for name, values in own.items()}

    key = {"nose": r.NOSE, "neck": r.NECK, "center": r.CENTER, "tail": r.TAIL_BASE}
    nose, neck, _, tail = p[list(key.values())]
    size, bend = abs(nose - tail), unit(nose - neck) * unit(neck - tail).conj()
    to_other, gaps = unit(m.centroid[1] - m.centroid[0]), abs(p[:-1, None] - q[None, :-1])
    bearing, heading = to_other * m.axis[0].conj(), m.axis[1] * m.axis[0].conj()
    lengths = {
        "length": size,
        "width": abs(p[r.SIDE_LEFT] - p[r.SIDE_RIGHT]),
        "length_change": (size - earlier(size)) * RATE,
        "turn": (m.axis[0] * earlier(m.axis[0]).conj()).imag * RATE,
        "turn_size": abs(m.axis[0] - earlier(m.axis[0])) * RATE,
        "center_shake": m.shake[0, :, r.CENTER],
        "center_unseen_for": m.unseen_for[0, :, r.CENTER],
        "arena_wall": walls(m.centroid[0])[0],
        "arena_corner": walls(m.centroid[0])[1],
        "arena_nose_wall": walls(nose)[0],
        "approach": (v[r.CENTER] * to_other.conj()).real,
        "nose_gap": gaps[r.NOSE].min(axis=0),
    }
    lengths |= {f"{name}_speed": m.speed[0, :, n] for name, n in key.items()}
    lengths |= {f"{a}_to_{b}": gaps[key[a], key[b]] for a in key for b in key}
    own = {name: root(values) for name, values in lengths.items()} | vector("travel", v[r.CENTER] * up[0])
    own |= {f"{name}_seen": m.seen[0, :, n] for name, n in key.items()}
    own |= {"bend_sin": bend.imag, "bend_cos": bend.real, "bend_change": (bend * earlier(bend).conj()).imag}
    own |= {"bearing_sin": bearing.imag, "bearing_cos": bearing.real, "heading_sin": heading.imag, "is_present": 1}
    own |= {"gaze_cos": (unit(nose - neck) * unit(m.centroid[1] - nose).conj()).real}
    out |= {f"agent.{name}": values for name, values in own.items()}

    relative = v[r.CENTER] - w[r.CENTER]
    pair = {f"{name}_distance": gaps[n, n] for name, n in key.items()} | {"gap": gaps.min(axis=(0, 1))}
    pair |= {"closing_speed": (relative * to_other.conj()).real, "relative_speed": abs(relative)}
    pair |= {"joint_speed": abs(v[r.CENTER] + w[r.CENTER]) / 2}
    out |= {f"pair.{name}": root(values) for name, values in pair.items()} | {"pair.heading_cos": heading.real}

    instants = pd.DataFrame(out).astype(float)
    for kind, seconds in c.ROLLING:
        rolling = instants.rolling(2 * round((seconds * RATE - 1) / 2) + 1, center=True, min_periods=1)
        rolled = rolling.mean() if kind == "mean" else rolling.std(ddof=0)
        out |= {f"{kind}_{seconds:g}s.{name}": rolled[name].to_numpy() for name in instants}
    return out


def test_features_equal_plain_numpy():
    recording = record(make_tracks())
    rows, expected = rows_of(recording), plain_features(motion_of(recording))
    for i, name in enumerate(NAMES):
        if not re.search(r"target\.|^(sighted|distance|contact|landmark)|forepaw|tail_midpoint", name):
            np.testing.assert_allclose(rows[:, i], expected[name], atol=3e-3, err_msg=name)
    position = measure_motion(recording, RATE, EVERYTHING).position
    own, other = abs(position[0, :, NODES.index("forepaw_left")] - position[..., r.NOSE])
    for name, values in {
        "distance.agent.forepaw_left.agent.nose": own**0.5,
        "contact.agent.forepaw_left.target.nose": 3 * np.exp(-4 * other),
    }.items():
        np.testing.assert_allclose(rows[:, NAMES.index(name)], values, atol=3e-3)


def test_sightings_ignore_confused_animals_and_points_that_were_filled_in(tracks):
    recording, rng = record(tracks), np.random.default_rng(0)
    confused = rng.random(len(recording.pose)) < 0.3
    pose, seen = np.where(recording.seen[..., None], recording.pose, np.float32(3)), recording.seen.copy()
    pose[confused], seen[confused] = pose[confused, ::-1], seen[confused, ::-1]
    rows, expected = rows_of(replace(recording, pose=pose, seen=seen)), rows_of(recording)
    assert_same(rows[:, SIGHTED], expected[:, SIGHTED])
    assert abs(rows - expected)[:, ~SIGHTED].max() > 1


@pytest.mark.parametrize("fps", [25.0, 60.0])
def test_sightings_between_two_frames_take_nothing_from_a_filled_point(tracks, fps):
    recording = replace(record(tracks), fps=fps)
    elsewhere = replace(recording, pose=np.where(recording.seen[..., None], recording.pose, np.float32(3)))
    np.testing.assert_array_equal(rows_of(elsewhere)[:, SIGHTED], rows_of(recording)[:, SIGHTED])


def test_sightings_of_two_animals_worked_out_by_hand():
    """One, a body long, walks along x at 4 bodies a second. The other, half as long, stands across its path."""
    points = np.zeros((120, 2, len(r.NODES)), np.complex64)
    points[:, 0, [r.NOSE, r.CENTER, r.TAIL_BASE]] = np.arange(120)[:, None] * 4 / 30 + [1, 0.5, 0]
    points[:, 1, [r.NOSE, r.CENTER, r.TAIL_BASE]] = 40 + np.array([0.25j, 0, -0.25j])
    seen = np.ones(points.shape, bool)
    seen[60:64, 1] = False  # step 15
    recording = r.Recording(r.as_xy(points), seen, np.zeros(len(r.NODES), bool), 30.0, [1, 2], 1.0)
    rows = pd.DataFrame(rows_of(recording), columns=NAMES)
    distance = np.sqrt(39.5 - np.arange(120) * 4 / 30).reshape(-1, 4).mean(axis=1)
    expected = {
        (10, "0s"): {
            **{"most_nose_speed_0.1s": 2, "least_nose_speed_0.1s": 0, "speed_0.1s": 1},
            **{"most_nose_to_own_tail": 1, "least_nose_to_own_tail": 0.5**0.5, "center_distance": distance[10]},
            **{"front_cos": 0, "rear_sin": 1, "elongation": 1, "least_tail_seen": 1},
            "most_nose_speed_0.27s": 0,  # the walker has gone too far to be known again
        },
        (15, "0s"): {
            **{"center_distance": 0, "least_nose_speed_0.03s": 2, "spread": (1 / 6) ** 0.25},
            **{"least_tail_seen": 0, "most_tail_seen": 1},
        },
        (15, "0.7s"): {"center_distance": distance[[13, 14, 16, 17]].mean(), "least_tail_seen": 0.8},
    }
    for (step, span), values in expected.items():
        assert {name: rows.loc[step, f"sighted_{span}.{name}"] for name in values} == pytest.approx(values, abs=1e-3)
