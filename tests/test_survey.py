"""What the report works out from labels and predictions."""

from types import SimpleNamespace

import numpy as np
import pytest
from constructed import FRAMES, predicted, scored, sniffs, tables_of
from sklearn.metrics import average_precision_score

from lib.data.recording import CENTER, NODES, NOSE, TAIL_BASE, Recording
from lib.data.spans import merged
from lib.pages.ethograms import Allowance, ethogram
from lib.pages.groups import Groups, measures_by_group
from lib.pages.review_queue import most_instructive, predictions_of
from lib.pages.survey import MAP_CELLS, NOTHING, matches, precision_recall, quantiles, survey_recording
from lib.predict.decode import Threshold, Thresholds
from lib.predict.model_folder import Verdict
from lib.predict.thresholds import count_by_probability
from lib.results.tables import Options


def walking():
    """The agent walks towards +x at 5 cm/s. Its target is ahead of it and, as y points down, on its right."""
    pose = np.zeros((FRAMES, 3, len(NODES), 2), np.float32)
    pose[:, 0, NOSE, 0], pose[:, 0, TAIL_BASE, 0], pose[:, 1, CENTER] = 4, -4, (8.5, 4.5)
    pose[..., 0] += np.arange(FRAMES)[:, None, None] / 2
    return Recording(pose, np.isfinite(pose[..., 0]), np.zeros(len(NODES), bool), 10.0, [1, 2, 3], 8.0)


@pytest.mark.parametrize(
    ("found", "matched"),
    [([(0, 100)], 1), ([(0, 50), (50, 100)], 1), ([(0, 10), (20, 90), (200, 240)], 2), ([(0, 900)], 0), ([], 0)],
)
def test_a_bout_matches_at_most_one(found, matched):
    assert len(matches(merged([(0, 100), (200, 300)]), merged(found))) == matched


def test_average_precision_is_that_of_scikit_learn():
    rng = np.random.default_rng(0)
    probability = (rng.integers(0, 10, 500) + 0.5) / 10  # far enough apart for a bin each
    labels = rng.random(500) < probability
    average = precision_recall(count_by_probability(probability, labels))[2]
    assert average == pytest.approx(average_precision_score(labels, probability))


@pytest.mark.parametrize("video", [{"scored": [[0, 500]]}, {"training_only": [[500, 1000]]}])
def test_predictions_count_only_in_time_that_can_give_a_score(video):
    findings = predicted(scored(sniffs((100, 200)), **video), [(150, 220), (700, 900)])
    totals = survey_recording(findings, walking()).totals
    assert totals["matches"]["lab", "sniff"].tolist() == [2, 2]
    cells = [totals["confusion"][label, found] for label in ("sniff", NOTHING) for found in ("sniff", NOTHING)]
    assert cells == [50, 50, 20, 380]


def test_each_bout_has_its_outcome():
    findings = scored(sniffs((0, 20), (100, 200), (300, 320), (400, 500)), scored=[[0, 700]])
    findings = predicted(findings, [(110, 190), (490, 510), (600, 620), (800, 820)], covered=[(50, FRAMES)])
    drawn, clips = ethogram(findings, walking(), [], Allowance(100, 10**6))
    lanes = drawn["rows"][0]["lanes"]
    assert [bout[2] for bout in lanes["label"]["bouts"]] == ["not tracked", "matched", "missed", "partly"]
    assert [bout[2] for bout in lanes["prediction"]["bouts"]] == ["matched", "partly", "false", "not scored"]
    assert (drawn["clips"], len(clips), drawn["notes"]) == ([{"start": 0, "stop": FRAMES}], 1, [])


def test_a_recording_keeps_to_its_allowance_and_says_what_is_left_out():
    findings = predicted(scored(sniffs(*((start, start + 5) for start in range(0, 900, 50)))), [(920, 925)])
    points_a_frame = walking().pose[0, ..., 0].size

    def kept(bouts, frames):
        drawn, _ = ethogram(findings, walking(), [], Allowance(bouts, frames * points_a_frame))
        spans = [(clip["start"], clip["stop"]) for clip in drawn["clips"]]
        return len(drawn["rows"][0]["lanes"]["label"]["bouts"]), spans, " ".join(drawn["notes"])

    labels, spans, notes = kept(100, 600)
    assert (labels, len(spans), notes) == (18, 19, "")
    labels, spans, notes = kept(100, 75)
    assert len(spans) == 3 and (910, 935) in spans and "only some bouts can be played" in notes
    labels, spans, notes = kept(10, FRAMES)
    assert labels == 10 and "only up to 0:50.0" in notes


def test_the_review_s_next_stretch_stands_in_the_lane_of_its_prediction():
    probability = np.zeros(FRAMES, np.float32)
    for start, value in ((60, 0.5), (610, 0.5), (750, 0.99)):
        probability[start : start + 20] = value
    findings = predicted(scored(scored=[[0, 300]]), [], probability=probability)
    thresholds = Thresholds({"sniff": Threshold(0.4, 0.1)}, {})
    model = SimpleNamespace(thresholds=thresholds, verdict=lambda lab, action: Verdict())
    stretches = most_instructive([findings.entry], {1: predictions_of(findings, model)}, 1)
    lanes = ethogram(findings, walking(), stretches, Allowance(100, 10**6))[0]["rows"][0]["lanes"]
    assert (lanes["prediction"]["uncertain"], lanes["label"]["uncertain"]) == ([[600, 640, "uncertain", 0.25]], [])


@pytest.mark.parametrize(("frames", "is_drawn"), [(601, False), (700, True)])
def test_a_sliver_of_a_last_bin_is_no_point_of_a_time_course(frames, is_drawn):
    findings = scored(sniffs((590, 601)), frames=frames)
    (measure,) = measures_by_group(tables_of(findings), Groups.of([findings.video], Options()))
    assert ("time course" in measure.panels) == is_drawn


def test_the_survey_measures_from_the_agent_s_point_of_view():
    totals = survey_recording(scored(sniffs((0, 30), (100, 130))), walking()).totals
    medians = [quantiles(totals[name]["sniff"], [0.5])[0] for name in ("duration_s", "speed_cm_s", "distance_cm")]
    assert medians == pytest.approx([3, 5, np.hypot(8.5, 4.5)], rel=0.015)
    assert np.argwhere(totals["position"]["sniff"]).tolist() == [[MAP_CELLS // 2 + 8, MAP_CELLS // 2 + 4]]
    assert (totals["frames"]["sniff"], totals["position"][NOTHING].sum()) == (60, 940)
