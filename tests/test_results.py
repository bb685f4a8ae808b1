from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from lib.data.catalogue import Bout, Entry, PoseFacts
from lib.data.recording import CENTER, NODES, NOSE, TAIL_BASE, Recording
from lib.data.spans import as_mask, merged, runs, within
from lib.data.video import Video
from lib.evaluate.trust import gather_evidence
from lib.predict.decode import Threshold
from lib.predict.thresholds import histogram
from lib.results import tables
from lib.results.agreement import compare, matched_bouts, precision_recall
from lib.results.findings import Findings, who
from lib.results.measures import bin_edges, measure
from lib.results.series import MODEL, Series, by_animal, labelled_series, predicted_series
from lib.results.survey import MAP_CELLS, NOTHING, quantiles, survey_recording
from lib.results.uncertainty import least_certain

FRAMES = 1000
SPANS = st.lists(st.tuples(st.integers(0, FRAMES), st.integers(0, FRAMES)).map(sorted), max_size=6)


def scored(bouts=(), whitelist=("mouse1,mouse2,sniff",), undirected=(), **video):
    """Findings of three fully tracked mice, for 100 s at 10 fps."""
    facts = PoseFacts("", FRAMES, [1, 2, 3], [0, 0, 0], [], 10.0, 8.0, 0.0)
    video = replace(Video(1, "lab", "train", 10.0, whitelist=list(whitelist)), **video)
    entry = Entry(video, facts, bouts=[Bout(*bout) for bout in bouts])
    tracked = {animal: np.ones(FRAMES, np.float32) for animal in facts.animals}
    return Findings(video, [], [], entry, tracked, labelled_series(entry, undirected))


def sniffs(*spans):
    return [Bout(1, 2, "sniff", *span) for span in spans]


def predict(findings, spans, probability=None):
    rows = {"sniff": as_mask(merged(spans), FRAMES) * np.float32(0.9) if probability is None else probability}
    return predicted_series(findings.entry, findings.tracked, (), MODEL, (1, 2), rows, sniffs(*spans))


def whole(findings, series):
    return {name: values[0] for name, values in measure(findings, series, bin_edges(findings)).items()}


@given(SPANS, SPANS)
def test_span_arithmetic_agrees_with_masks(first, second):
    a, b = (np.array(spans, int) for spans in (first, second))
    assert np.array_equal(as_mask(merged(a), FRAMES), as_mask(a, FRAMES))
    assert (np.diff(merged(a).ravel()) >= 0).all()
    assert np.array_equal(as_mask(within(merged(a), merged(b)), FRAMES), as_mask(a, FRAMES) & as_mask(b, FRAMES))


@given(SPANS, SPANS, st.sampled_from([7.33, 25, 100, 500]))
def test_bins_agree_with_counting_frames(spans, covered, bin_s):
    inside = as_mask(merged([[480, 520], *covered]), FRAMES)
    active = as_mask(merged(spans), FRAMES) & inside
    findings = scored(sniffs(*runs(active).tolist()), scored=runs(inside).tolist())
    edges = bin_edges(findings, bin_s)
    values = measure(findings, findings.labels[0], edges)
    assert edges[-2] < FRAMES <= edges[-1]
    for i, (start, stop) in enumerate(np.stack([edges[:-1], edges[1:]], axis=1)):
        known = inside[start:stop].any()
        onsets = [bout for bout in runs(active) if start <= bout[0] < stop]
        assert values["total_s"][i] == pytest.approx(active[start:stop].sum() / 10 if known else np.nan, nan_ok=True)
        assert values["bouts"][i] == pytest.approx(len(onsets) if known else np.nan, nan_ok=True)
        assert values["mean_duration_s"][i] == pytest.approx(
            np.diff(onsets).mean() / 10 if onsets else np.nan, nan_ok=True
        )


def test_latency_counts_from_the_window_and_is_censored_without_a_bout():
    findings = scored(sniffs((250, 270), (400, 440)), window=[200, 900])
    values = whole(findings, findings.labels[0])
    expected = {"bouts": 2, "total_s": 6, "mean_duration_s": 3, "latency_s": 5, "latency_censored": 0, "covered_s": 70}
    assert {name: values[name] for name in expected} == expected
    quiet = whole(findings, scored(window=[200, 900]).labels[0])
    assert (quiet["bouts"], quiet["total_s"], quiet["latency_s"], quiet["latency_censored"]) == (0, 0, 70, 1)


def test_a_bout_after_unscored_time_gives_no_latency():
    findings = scored(sniffs((600, 610)), scored=[[0, 300], [500, 800]])
    values = whole(findings, findings.labels[0])
    assert (values["bouts"], values["latency_s"], values["latency_censored"], values["covered_share"]) == (
        1,
        30,
        1,
        0.6,
    )


def test_a_predicted_latency_does_not_depend_on_when_the_tracker_found_the_animals():
    findings = scored()
    findings = replace(
        findings, entry=replace(findings.entry, pose=replace(findings.entry.pose, first_frames=[0, 20, 0]))
    )
    values = whole(findings, predict(findings, [(50, 60)])[0])
    assert (values["latency_s"], values["covered_s"]) == (5, 98)


def test_predictions_do_not_cover_lost_animals():
    findings = scored()
    findings.tracked[2][600:] = 0
    (series,) = predict(findings, [(100, 200), (700, 800)])
    totals = measure(findings, series, bin_edges(findings, 30))["total_s"]
    np.testing.assert_array_equal(totals, [10, 0, np.nan, np.nan])
    findings.tracked[2][200:] = 0
    values = whole(findings, predict(findings, [(100, 200)])[0])
    assert np.isnan([values["bouts"], values["total_s"], values["latency_s"]]).all()
    assert values["tracked_share"] == pytest.approx(0.2)


def test_an_animal_s_time_with_two_targets_is_counted_once():
    bouts = [(1, 2, "sniff", 0, 100), (1, 3, "sniff", 50, 150), (1, 3, "sniff", 300, 350)]
    findings = scored(bouts, ["mouse1,mouse2,sniff", "mouse1,mouse3,sniff"])
    (series,) = by_animal(findings.labels)
    assert (series.targets, series.bouts.tolist()) == ((2, 3), [[0, 150], [300, 350]])


def test_an_undirected_behaviour_belongs_to_the_pair_in_either_order():
    bouts, whitelist = [(1, 2, "fight", 0, 10), (2, 1, "fight", 0, 10)], ["mouse1,mouse2,fight", "mouse2,mouse1,fight"]
    findings = scored(bouts, whitelist, ["fight"], columns={"mouse1_name": "male", "mouse2_name": "male"})
    (series,) = by_animal(findings.labels)
    assert (who(findings.video, series), len(series.bouts)) == ("male (mouse1) + male (mouse2)", 1)


def group_rows(*recordings):
    summaries = [tables.measure_table(findings, findings.reported()) for findings in recordings]
    return tables.group_table(tables.with_recordings(summaries, [findings.video for findings in recordings]))


def test_group_means_leave_out_what_is_unknown():
    recordings = [scored(sniffs((0, stop)), id=stop) for stop in (20, 60)]
    broken = Findings(Video(3, "lab", "test", 10.0), [Series.blank((1, 2), "sniff", ())], [])
    row = group_rows(*recordings, broken).iloc[0]
    assert (row["recordings"], row["missing"], row["total_s_mean"], row["total_s_sem"]) == (2, 1, 4, 2)


def test_groups_compare_roles_or_else_mouse_numbers():
    def named(number, first, second, agent=1):
        whitelist = [f"mouse{agent},mouse{3 - agent},sniff", "mouse1,mouse2,fight"]
        return scored([], whitelist, ["fight"], id=number, columns={"mouse1_name": first, "mouse2_name": second})

    roles = group_rows(named(1, "host", "guest"), named(2, "guest", "host", agent=2))
    assert dict(zip(roles["animal"], roles["recordings"])) == {"host": 2, "host + guest": 2}
    individuals = group_rows(named(1, "m1", "m2"), named(2, "m3", "m4"))
    assert dict(zip(individuals["animal"], individuals["recordings"])) == {"mouse1": 2, "mouse1 + mouse2": 2}


def test_own_columns_never_overwrite_ours():
    video = Video(1, "lab", "test", 10.0, columns={"source": "Charles River", "table_source": "x", "dose": "007"})
    row = tables.with_recordings([pd.DataFrame({"source": ["model"]})], [video]).iloc[0]
    assert (row["source"], row["table_table_source"], row["dose"]) == ("model", "Charles River", "007")


@pytest.mark.parametrize(
    ("found", "matched"),
    [([(0, 100)], 1), ([(0, 50), (50, 100)], 1), ([(0, 10), (20, 90), (200, 240)], 2), ([(0, 900)], 0), ([], 0)],
)
def test_a_bout_matches_at_most_one(found, matched):
    assert matched_bouts(merged([(0, 100), (200, 300)]), merged(found)) == matched


def test_average_precision_is_that_of_scikit_learn():
    rng = np.random.default_rng(0)
    probability = (rng.integers(0, 100, 500) + 0.5) / 100
    labels = rng.random(500) < probability
    average = precision_recall(histogram(1, "lab", "sniff", probability, labels).counts)[2]
    assert average == pytest.approx(average_precision_score(labels, probability))


def test_predictions_in_unscored_time_are_not_errors():
    findings = scored(sniffs((100, 200)), scored=[[0, 500]])
    agreement = compare(replace(findings, predictions=predict(findings, [(150, 220), (700, 900)])))
    assert [(row["labelled_s"], row["predicted_s"], row["matched"]) for row in agreement.rows] == [(10, 7, 1)]
    cells = [agreement.confusion[label, found] for label in ("sniff", NOTHING) for found in ("sniff", NOTHING)]
    assert cells == [50, 50, 20, 380]


def test_the_least_certain_stretch_is_unscored_tracked_and_near_the_threshold():
    findings, probability = scored(scored=[[0, 300]]), np.zeros(FRAMES, np.float32)
    for start, value in ((60, 0.4), (450, 0.4), (600, 0.3), (750, 0.95)):
        probability[start : start + 30] = value
    findings.tracked[2][450:480] = 0
    findings = replace(findings, predictions=predict(findings, [], probability))
    (stretch,) = least_certain(findings, {"sniff": Threshold(0.4, 0.1)}, 5)
    assert (stretch.start, stretch.doubt, stretch.is_scored) == (600, pytest.approx(0.75), False)


def test_the_survey_measures_from_the_agent_s_point_of_view():
    """The agent walks towards +x at 5 cm/s. Its target is ahead of it and, as y points down, on its right."""
    pose = np.zeros((FRAMES, 3, len(NODES), 2), np.float32)
    pose[:, 0, NOSE, 0], pose[:, 0, TAIL_BASE, 0], pose[:, 1, CENTER] = 4, -4, (8.5, 4.5)
    pose[..., 0] += np.arange(FRAMES)[:, None, None] / 2
    recording = Recording(pose, np.isfinite(pose[..., 0]), np.zeros(len(NODES), bool), 10.0, [1, 2, 3], 8.0)
    totals = survey_recording(recording, scored(sniffs((0, 30), (100, 130))).labels).totals
    medians = [quantiles(totals[name]["sniff"], [0.5])[0] for name in ("duration_s", "speed_cm_s", "distance_cm")]
    assert medians == pytest.approx([3, 5, np.hypot(8.5, 4.5)], rel=0.015)
    assert np.argwhere(totals["position"]["sniff"]).tolist() == [[MAP_CELLS // 2 + 8, MAP_CELLS // 2 + 4]]
    assert (totals["frames"]["sniff"], totals["position"][NOTHING].sum()) == (60, 940)


@pytest.mark.parametrize(("held_out", "is_trusted"), [({1, 2}, True), ({1}, False), ({2, 3}, False)])
def test_trust_needs_bouts_in_several_held_out_recordings(held_out, is_trusted):
    counts = {1: 25, 2: 5, 3: 5}
    entries = [scored(sniffs(*((10 * i, 10 * i + 5) for i in range(n))), id=id).entry for id, n in counts.items()]
    assert (gather_evidence(entries, held_out)["lab"]["sniff"].caution == "") == is_trusted
