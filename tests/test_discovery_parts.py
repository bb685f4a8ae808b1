"""Discovery's arithmetic, against plain references."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.ndimage import median_filter
from scipy.optimize import linprog
from scipy.spatial import ConvexHull, HalfspaceIntersection
from sklearn.metrics import homogeneity_score, normalized_mutual_info_score

from lib.data import recording as node
from lib.data.catalogue import Bout, Catalogue, Entry
from lib.data.declarations import Declarations
from lib.data.recording import Recording, as_xy
from lib.data.spans import runs
from lib.data.video import Video
from lib.discovery import fitting, naming, windows
from lib.discovery.clustering import (
    DROPPED,
    consistent,
    cross_table,
    fit_projection,
    k_means,
    mirrored_centres,
    nearest,
    screen,
)
from lib.discovery.features import NAMES, BodyPoints, clean_body, pair_features
from lib.discovery.labelling import PairLabels, count_classes
from lib.discovery.measures import label_agreement, measure
from lib.discovery.model import Discovery, SequenceAutoencoder
from lib.discovery.recipes import make_recipe, percentile_ranges
from lib.discovery.windows import ScoredActions, WindowSample, encounters, pooled

BODY = np.array([1, 0.8 - 0.08j, 0.8 + 0.08j, 0.7, 0.45, 0.45 - 0.12j, 0.45 + 0.12j, 0, -0.8]) - 0.45


def random_bodies(frames, seed):
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(frames, 8)) + 1j * rng.normal(size=(frames, 8))
    turn, place = np.exp(2j * np.pi * rng.random((frames, 1))), 0.3 * noise[::-1, :1]
    return ((BODY[:8] + 0.03 * noise) * turn + place).astype(np.complex64)


def walking(frames, fps=30.0, apart=slice(0), lost=slice(0)):
    """Two animals 10 cm long that walk side by side at 3 cm/s; the second is far off, or lost, in these frames."""
    points = 10 * (BODY + np.array([0, 0.5j])[:, None]) + (3 * np.arange(frames) / fps)[:, None, None]
    points[apart, 1] += 100j
    points[lost, 1] = complex(np.nan, np.nan)
    return Recording(as_xy(points.astype(np.complex64)), ~np.isnan(points), np.zeros(9, bool), fps, [1, 2], 10.0)


def encounter_of(recording, recipe, window=None, tracked=None):
    window = window or (0, len(recording.pose))
    return next(encounters(recording, window, lambda pair: np.array(tracked or [window]), recipe))


def hull_overlap(first, second):
    planes = np.vstack([ConvexHull(np.c_[points.real, points.imag]).equations for points in (first, second)])
    inside = linprog([0, 0, -1], np.c_[planes[:, :2], np.ones(len(planes))], -planes[:, 2], bounds=(None, None)).x
    return ConvexHull(HalfspaceIntersection(planes, inside[:2]).intersections).volume if inside[2] > 1e-6 else 0


def regions(body):
    nose, ear_left, ear_right, neck, center, left, right, tail = body
    across = np.array([1, -1]) * (left - right) / 2
    shoulders, hips = neck + across, (center + tail) / 2 + across
    return np.r_[nose, ear_left, ear_right, shoulders], np.r_[shoulders, left, right], np.r_[left, right, hips, tail]


def test_features_match_their_definitions():
    a, b = random_bodies(25, 0), random_bodies(25, 1)
    b[0, node.TAIL_BASE], b[1, node.NOSE] = a[0, node.NOSE] + 0.05, a[1, node.NOSE] + 0.1
    n, k, c, left, right, t = (np.stack([a[:, i], b[:, i]]).astype(complex) for i in (0, 3, 4, 5, 6, 7))
    u, distance = (k - t) / abs(k - t), abs(c[0] - c[1])
    contacts = np.stack([abs(n[0] - n[1]), *abs(n - t[::-1])])
    overlaps = [[100 * hull_overlap(i, j) for i in regions(x) for j in regions(y)] for x, y in zip(a, b)]
    expected = [
        *np.pad(abs(np.diff(c)), ((0, 0), (0, 1)), "edge"),
        *abs(n - t),
        *abs(left - right),
        *abs(np.angle((n - k) / (k - c))),
        *abs(np.angle((k - c) / (c - t))),
        (u[0] / u[1]).real,
        np.pad(-np.diff(distance), (0, 1), "edge"),
        *((n - c[::-1]) / u[::-1]).real,
        *np.where(contacts < 0.065, 0, contacts),
        distance,
        *abs(np.angle((n - c) / (n - c[::-1]))),
        *np.transpose(overlaps),
        *np.exp(-0.5 * (np.maximum(contacts - 0.065, 0) / 0.04) ** 2),
    ]
    assert np.count_nonzero(overlaps) > 30
    np.testing.assert_allclose(pair_features(a, b).T, expected, atol=1e-4)


@pytest.mark.parametrize("name", ["published", "context"])
def test_swapping_roles_only_permutes_columns(name):
    a, b = (
        BodyPoints(random_bodies(300, seed), np.full(300, seed / 2, np.float32), np.ones(300, bool)) for seed in (1, 2)
    )
    recipe = make_recipe(name)
    views = recipe.columns(a, b), recipe.columns(b, a)
    one, other = (np.column_stack([view[name] for name in recipe.inputs]) for view in views)
    swap, normalise = recipe.swap, recipe.normalisation(one[None])
    np.testing.assert_allclose(one[:, swap], other, atol=1e-4)
    np.testing.assert_allclose(normalise(one)[:, swap], normalise(other), atol=1e-3)


def test_a_flat_body_overlaps_nothing_and_an_undefined_feature_takes_the_median():
    a, b = random_bodies(50, 0), random_bodies(50, 1)
    a[0], b[1, node.NOSE] = b[0, node.CENTER], np.nan
    values = pair_features(a, b)
    assert not values[0, 20:29].any() and np.isnan(values[0, NAMES.index("alignment")])
    normal = percentile_ranges(values[None], NAMES)(values)
    assert normal.min() == 0 and normal[:, 2:].max() == 1
    assert normal[1, NAMES.index("extension_b")] == pytest.approx(np.median(normal[:, 2:4]), abs=0.01)


def test_cleaning_filters_by_median_and_derives_lost_points():
    recording = walking(40)
    recording.pose[:, 0, node.NOSE] += np.random.default_rng(0).normal(size=(40, 2))
    recording.pose[:, 0, [node.NECK, node.SIDE_LEFT]] = recording.pose[:, 1, node.SIDE_LEFT : node.TAIL_BASE] = np.nan
    first, second = (clean_body(recording, animal, 10.0, 0.5).points for animal in (0, 1))
    expected = median_filter(recording.pose[:, 0, node.NOSE] / 10, (5, 1), mode="nearest")
    np.testing.assert_allclose(as_xy(first)[:, node.NOSE], expected, atol=1e-6)
    np.testing.assert_allclose(first[0, [node.NECK, node.SIDE_LEFT]], [0.35, -0.12j], atol=1e-6)
    np.testing.assert_allclose(second[0, node.SIDE_LEFT : node.TAIL_BASE], [-0.1 + 0.38j, -0.1 + 0.62j], atol=1e-6)


def test_windows_tile_close_runs_and_need_tracking():
    recording = walking(200, apart=slice(60, 100), lost=slice(142, 160))
    strict, lenient = (encounter_of(recording, make_recipe(name)) for name in ("published", "context"))
    assert strict.windows().tolist() == [0, 24, 100, 124, 148, 172]
    assert strict.well_tracked(strict.windows()).tolist() == [True, True, True, True, False, True]
    assert lenient.valid.all()


def test_frames_without_both_animals_or_with_both_skeletons_on_one_are_invalid():
    recording = walking(500, 60.0)
    recording.pose[200:240, 1] = recording.pose[200:240, 0] + 0.5
    pair = encounter_of(recording, make_recipe(), window=(100, 500), tracked=[[100, 300], [400, 500]])
    assert (100 + runs(~pair.at_video_rate(pair.valid))).tolist() == [[200, 240], [300, 400]]


def test_what_animals_do_counts_less_the_further_apart_they_are():
    recipe = make_recipe()
    clips = np.zeros((3, recipe.decoded_steps, len(recipe.inputs)), np.float32)
    clips[..., recipe.inputs.index("gap")] = np.log([[0.1], [0.35], [0.85]])  # gaps of 0, 0.25 and 0.75
    scaling = recipe.normalisation(clips)
    speed = recipe.weights(torch.from_numpy(scaling(clips)), scaling)[:, 6, recipe.inputs.index("speed_a")]
    np.testing.assert_allclose(speed / speed[0], [1, 0.5, 0.1], atol=1e-4)


def test_further_body_parts_do_not_change_the_inputs():
    plain = walking(60)
    pose = np.concatenate([plain.pose, np.zeros((60, 2, 3, 2), np.float32)], axis=2)
    with_paws = replace(plain, pose=pose, seen=np.concatenate([plain.seen, np.zeros((60, 2, 3), bool)], axis=2))
    np.testing.assert_array_equal(*(encounter_of(one, make_recipe()).steps for one in (plain, with_paws)))


def test_classes_get_their_sizes_back_after_a_round():
    torch.manual_seed(0)
    classifier, codes = torch.nn.Linear(4, 3), 5 * torch.randn(2, 1000, 4)
    fitting._restore_sizes(classifier, codes, np.array([70, 25, 5]))
    assert np.bincount(classifier(codes).argmax(dim=2).ravel()) / 2000 == pytest.approx([0.7, 0.25, 0.05], abs=0.02)


def test_frame_rate_and_stretches_do_not_change_the_inputs(monkeypatch):
    recipe = make_recipe()
    at_30, at_75 = encounter_of(walking(120), recipe), encounter_of(walking(450, 75.0), recipe, window=(150, 450))
    np.testing.assert_allclose(at_30.steps[:, :20], at_75.steps[:, :20], atol=0.01)
    assert at_75.video_frames(np.array([30]))[0, [0, -1]].tolist() == [226, 283]
    assert at_75.at_video_rate(np.arange(120))[[0, 2, 3, 299]].tolist() == [0, 1, 1, 119]
    shaky = walking(1200)
    shaky.pose[...] += np.random.default_rng(0).normal(size=shaky.pose.shape)
    whole = encounter_of(shaky, recipe).steps
    monkeypatch.setattr(windows, "STRETCH_STEPS", 30)
    np.testing.assert_allclose(encounter_of(shaky, recipe).steps, whole, atol=1e-5)


@pytest.mark.parametrize("name", ["published", "context"])
def test_each_frame_takes_the_nearest_window(name):
    recipe = make_recipe(name, {"max_lost_s": 0.5})
    recording = walking(200, apart=slice(60, 100), lost=slice(140, 160))
    recording.pose[...] += np.random.default_rng(0).normal(size=recording.pose.shape)
    pair = encounter_of(recording, recipe)
    torch.manual_seed(0)
    network = SequenceAutoencoder(pair.steps.shape[1], 4, classes=3)
    model = Discovery(recipe, recipe.normalisation(pair.steps[None]), network, np.arange(3))
    cluster, confidence = model.label(pair)
    starts = np.arange(0, 177, recipe.stride)
    for frame in range(200):
        start = starts[abs(starts + 12 - frame).argmin()]
        if not pair.valid[frame] or (~pair.valid[start : start + 24]).sum() > 6:
            expected = [-1, -1], [0, 0]
        elif 60 <= frame < 100:
            expected = [0, 0], [0, 0]
        else:
            probabilities = model.probabilities(pair.clips(np.array([start]), recipe.span))[:, 0]
            expected = probabilities.argmax(axis=1) + 1, probabilities.max(axis=1)
        np.testing.assert_allclose([cluster[:, frame], confidence[:, frame]], expected, atol=1e-6)
    assert (cluster[:, 140:160] == -1).all()
    assert (model.label(encounter_of(walking(23), recipe))[0] == -1).all()


def test_the_screen_merges_pairs_and_drops():
    counts = {(0, 0): 10, (1, 0): 3, (2, 3): 10, (4, 3): 4, (5, 0): 1, (5, 2): 1, (5, 5): 0, (6, 6): 5}
    labels = np.repeat(list(counts), list(counts.values()), axis=0).T
    class_of, mirror = screen(labels, 7)
    assert class_of.tolist() == [0, 0, 1, 2, 1, DROPPED, 3]
    assert mirror.tolist() == [0, 2, 1, 3]
    assert consistent(class_of[labels], mirror).sum() == 32
    assert not consistent(np.full((2, 3), DROPPED), np.zeros(0, int)).any()


def test_mirrored_centres_make_exact_views_agree():
    view = np.random.default_rng(0).normal(size=(2000, 3))
    points = np.stack([view, view * [1, 1, -1]])

    def consistency(centres):
        class_of, mirror = screen(nearest(points, centres), len(centres))
        return consistent(class_of[nearest(points, centres)], mirror).mean()

    centres = k_means(points, 12, 1, 0)
    assert consistency(centres) < 0.9 and consistency(mirrored_centres(points, centres)) == 1
    assert len(k_means(points[:, :100], 12, 1, 0)) == 4


def test_the_projection_keeps_90_percent_of_the_variance():
    points = np.random.default_rng(0).normal(size=(2, 2000, 4)) * [1, 8, 1, 4] + 5
    assert fit_projection(points)(points).std(axis=(0, 1)) == pytest.approx([8, 4], rel=0.05)
    assert not fit_projection(0 * points)(0 * points).any()


def test_measures_match_scikit_learn():
    rng = np.random.default_rng(0)
    classes = rng.integers(6, size=500)
    actions = (classes + rng.integers(2, size=500)) % 3
    expected = {
        "nmi": normalized_mutual_info_score(actions, classes),
        "homogeneity": homogeneity_score(actions, classes),
    }
    assert label_agreement(cross_table(classes, actions, (7, 3))) == pytest.approx(expected)
    collapsed = measure(np.zeros((2, 500), int), np.array([0]), np.c_[actions, actions])
    assert (collapsed["consistency"], collapsed["effective_classes"], collapsed["nmi"]) == (1, 1, pytest.approx(0))


def test_the_sample_is_bounded_and_keeps_the_windows_drawn_first():
    orders = np.random.default_rng(0).random((40, 30))
    kept = pooled((WindowSample(*[part] * len(WindowSample._fields)) for part in orders), 100)
    np.testing.assert_array_equal(kept.clips, np.sort(orders.ravel())[:100])
    assert pooled([], 100) is None


def test_classes_count_bouts_lost_points_and_only_direct_transitions():
    cluster = np.array([[1, 1, 2, 0, 1, -1, 2], [2, 2, 2, 0, 2, -1, 1]])
    counts = count_classes(
        cluster, np.array([1, 0.5, 1, 0, 0.5, 0, 1]), np.tile([0, 1, 1, 1, -1, 0, 0], (2, 1)), 2.0, (2, 2)
    )
    assert (counts.seconds.tolist(), counts.bouts.tolist()) == ([2, 3], [3, 4])
    assert counts.transitions.tolist() == [[0, 1], [0, 0]]
    assert counts.partners.tolist() == [[0, 4], [4, 2]]
    assert counts.actions.tolist() == [[2, 1], [2, 3]]
    assert (counts + counts).lost_seconds.tolist() == [1, 1]


def test_pairs_that_are_never_tracked_together_give_no_labels_to_train_on():
    def pair(*cluster):
        return PairLabels(1, (1, 2), 10, np.array(cluster), None, None)

    assert naming._known_together([pair(1, 0, -1, -1), pair(-1, 1, 1, -1)])[1] == [[11, 12]]
    assert naming._known_together([pair(1, 0, -1, -1), pair(-1, -1, 1, 1)]) == ([], [])


def test_human_labels_are_seen_from_each_animal():
    whitelist = ["mouse1,mouse2,chase", "mouse1,mouse2,huddle", "mouse2,self,rear"]
    bouts = [Bout(1, 2, "chase", 1, 2), Bout(1, 2, "huddle", 2, 3), Bout(2, 2, "rear", 1, 4)]
    facts = SimpleNamespace(frames=5, animals=[1, 2])
    entry = Entry(Video(1, "lab", "train", 30.0, whitelist=whitelist, scored=[[0, 4]]), facts, bouts=bouts)
    scored = ScoredActions(Catalogue([entry], Declarations(undirected=["huddle"]), []))
    assert np.array([*scored.names, "?"])[scored.by_frame(entry, (1, 2))].tolist() == [
        ["no action", "chase", "huddle", "no action", "?"],
        ["no action", "chase (target)", "huddle", "rear", "?"],
    ]
    for unscored in replace(entry, bouts=None), replace(entry, video=replace(entry.video, is_model_labelled=True)):
        assert (scored.by_frame(unscored, (1, 2)) == -1).all()
