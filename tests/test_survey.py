"""What the report works out from labels and predictions."""

import numpy as np
import pytest
from constructed import FRAMES, predicted, scored, sniffs
from sklearn.metrics import average_precision_score

from lib.data.recording import CENTER, NODES, NOSE, TAIL_BASE, Recording
from lib.data.spans import merged
from lib.predict.decode import Threshold
from lib.predict.thresholds import histogram
from lib.results.agreement import compare, matched_bouts, precision_recall
from lib.results.survey import MAP_CELLS, NOTHING, quantiles, survey_recording
from lib.results.uncertainty import least_certain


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
    agreement = compare(predicted(findings, [(150, 220), (700, 900)]))
    assert [(row["labelled_s"], row["predicted_s"], row["matched"]) for row in agreement.rows] == [(10, 7, 1)]
    cells = [agreement.confusion[label, found] for label in ("sniff", NOTHING) for found in ("sniff", NOTHING)]
    assert cells == [50, 50, 20, 380]


def test_the_least_certain_stretch_is_unscored_tracked_and_near_the_threshold():
    findings, probability = scored(scored=[[0, 300]]), np.zeros(FRAMES, np.float32)
    for start, value in ((60, 0.4), (450, 0.4), (600, 0.3), (750, 0.95)):
        probability[start : start + 30] = value
    findings.tracked[2][450:480] = 0
    findings = predicted(findings, [], probability=probability)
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
