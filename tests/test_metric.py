"""The metric and the `score` command."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lib.data.catalogue import BOUT_COLUMNS
from lib.errors import InputError
from lib.evaluate.metric import frame_counts, lab_scores, overall_score
from lib.io.tracking import write_annotation
from lib.stages.score import score

BOUT = st.tuples(st.integers(1, 2), st.just(1), st.integers(1, 2), st.sampled_from("ab"), *[st.integers(0, 30)] * 2)


@given(st.lists(BOUT), st.lists(BOUT))
def test_counts_equal_sets_of_frames(truth, predicted):
    true, found = ({(*bout[:4], frame) for bout in bouts for frame in range(*bout[4:])} for bouts in (truth, predicted))
    counts = frame_counts(*(pd.DataFrame(bouts, columns=BOUT_COLUMNS) for bouts in (truth, predicted)))
    assert counts[["tp", "fp", "fn"]].sum().tolist() == [len(true & found), len(found - true), len(true - found)]


def test_equals_the_official_scorer(shared):
    table = score(shared / "metric_cases/all_labs.csv", shared / "competition")
    expected = pd.read_csv(shared / "metric_cases/all_labs_expected.csv", index_col="lab_id").score
    assert overall_score(table) == pytest.approx(0.623780660, abs=1e-9)
    np.testing.assert_allclose(lab_scores(table)[expected.index], expected, atol=1e-9)


@pytest.fixture
def scored(tmp_path):
    whitelist = '["mouse1,mouse2,sniff", "mouse1,mouse2,mount", "mouse1\',\'mouse2\',\'attack\'"]'
    row = {"lab_id": "A", "frames_per_second": 30, "pix_per_cm_approx": 1, "behaviors_labeled": whitelist}
    pd.DataFrame([row | {"video_id": 1}, row | {"video_id": 2}]).to_csv(tmp_path / "train.csv", index=False)
    truth = pd.DataFrame([(1, 2, "sniff", 0, 10), (1, 2, "attack", 20, 30)], columns=BOUT_COLUMNS[1:])
    write_annotation(tmp_path / "train_annotation/A/1.parquet", truth)

    def run(*rows):
        bouts = [(video, "mouse1", "mouse2", *rest) for video, *rest in rows]
        pd.DataFrame(bouts, columns=BOUT_COLUMNS).to_csv(tmp_path / "sub.csv", index_label="row_id")
        return score(tmp_path / "sub.csv", tmp_path).set_index("action").f1.to_dict()

    return run


def test_rules_of_the_scorer(scored):
    assert scored((1, "sniff", 0, 10), (1, "sniff", 5, 10), (2, "sniff", 0, 99)) == {"attack": 0, "sniff": 1}
    assert scored((1, "attack", 20, 30), (1, "mount", 50, 51)) == {"attack": 0, "mount": 0, "sniff": 0}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([], "no rows"),
        ([(1, "sniff", 5, 4)], "line 2"),
        ([(1, "sniff", 0, 50), (1, "sniff", 1, 2), (1, "mount", 9, 12)], "overlaps"),
    ],
)
def test_refuses_what_the_scorer_refuses(scored, rows, cause):
    with pytest.raises(InputError, match=cause):
        scored(*rows)
