"""From bouts to the tables of a paper."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from constructed import FRAMES, predicted, scored, sniffs, tables_of
from hypothesis import given
from hypothesis import strategies as st

from lib.data.labels import HELD_OUT, MODEL
from lib.data.spans import as_mask, frames_before, merged, outside, runs, within
from lib.data.video import Correction, Landmark, Video
from lib.errors import InputError
from lib.results.files import as_labels, for_spreadsheet
from lib.results.measures import bin_edges, measure
from lib.results.series import Findings, Series, by_animal, who
from lib.results.tables import Options

SPANS = st.lists(st.tuples(st.integers(0, FRAMES), st.integers(0, FRAMES)).map(sorted), max_size=6)


def summary(findings, *columns, **options):
    return tuple(tables_of(findings, **options)["summary"].loc[0, list(columns)])


def unlabelled(findings):
    return replace(findings, labels=[], entry=replace(findings.entry, bouts=None))


@given(SPANS, SPANS)
def test_span_arithmetic_agrees_with_masks(first, second):
    a, b = merged(first), merged(second)
    in_a, in_b = as_mask(np.array(first, int), FRAMES), as_mask(np.array(second, int), FRAMES)
    assert np.array_equal(as_mask(a, FRAMES), in_a) and (np.diff(a.ravel()) >= 0).all()
    assert np.array_equal(merged(first, min_gap=1), runs(in_a))
    assert np.array_equal(as_mask(within(a, b), FRAMES), in_a & in_b)
    assert np.array_equal(as_mask(outside(a, b), FRAMES), in_a & ~in_b)
    assert np.array_equal(frames_before(a, np.arange(FRAMES + 1)), np.append(0, in_a.cumsum()))


@given(SPANS, SPANS, st.sampled_from([7.33, 25, 100, 500]))
def test_bins_agree_with_counting_frames(spans, covered, bin_s):
    inside = as_mask(merged([[480, 520], *covered]), FRAMES)
    active = as_mask(merged(spans), FRAMES) & inside
    findings = scored(sniffs(*runs(active).tolist()), scored=runs(inside).tolist())
    seen = findings.seen[2] = np.linspace(0, 1, FRAMES, dtype=np.float32)
    edges = bin_edges(findings, bin_s)
    others = scored(sniffs((0, FRAMES))).labels
    values = measure(findings, [*others, *findings.labels, *others], edges)
    assert edges[-2] < FRAMES <= edges[-1]
    for i, (start, stop) in enumerate(np.stack([edges[:-1], edges[1:]], axis=1)):
        onsets = [bout for bout in runs(active) if start <= bout[0] < stop]
        found = [values[name][1, i] for name in ("total_s", "bouts", "mean_duration_s", "tracked_share")]
        if not inside[start:stop].any():
            assert np.isnan(found).all()
            continue
        mean_s = np.diff(onsets).mean() / 10 if onsets else np.nan
        expected = [active[start:stop].sum() / 10, len(onsets), mean_s, seen[start:stop][inside[start:stop]].mean()]
        assert found == pytest.approx(expected, nan_ok=True, abs=1e-5)


def test_latency_counts_from_the_window_and_is_censored_without_a_bout():
    columns = ("bouts", "total_s", "latency_s", "latency_censored", "covered_s")
    assert summary(scored(sniffs((250, 270), (400, 440)), window=[200, 900]), *columns) == (2, 6, 5, 0, 70)
    assert summary(scored(window=[200, 900]), *columns) == (0, 0, 70, 1, 70)


def test_a_bout_after_unscored_time_gives_no_latency():
    findings = scored(sniffs((600, 610)), scored=[[0, 300], [500, 800]])
    assert summary(findings, "bouts", "latency_s", "latency_censored", "covered_share") == (1, 30, 1, 0.6)


def test_a_predicted_latency_does_not_depend_on_when_the_tracker_found_the_animals():
    findings = predicted(unlabelled(scored()), [(50, 60)], covered=[(20, FRAMES)])
    assert summary(findings, "latency_s", "covered_s") == (5, 98)


def test_an_intruder_that_leaves_early_does_not_void_the_time_before():
    findings = predicted(unlabelled(scored()), [(100, 150)], covered=[(0, 200)])
    findings.seen[2][200:] = 0
    assert summary(findings, "total_s", "covered_s", "percent_time", "tracked_share") == (5, 20, 25, 1)
    np.testing.assert_array_equal(tables_of(findings, bin_s=30)["bins"]["total_s"], [5, np.nan, np.nan, np.nan])


def test_a_behaviour_at_chance_is_na_with_the_cause():
    findings = predicted(unlabelled(scored()), [(100, 150)], is_at_chance=True, note="no better than chance")
    tables = tables_of(findings)
    assert tables["summary"][["source", "note"]].to_numpy().tolist() == [["none", "no better than chance"]]
    assert tables["summary"]["total_s"].isna().all() and tables["bouts"].empty


def test_an_animal_s_time_with_two_targets_is_counted_once():
    bouts = [(1, 2, "sniff", 0, 100), (1, 3, "sniff", 50, 150), (1, 3, "sniff", 300, 350)]
    tables = tables_of(scored(bouts, ["mouse1,mouse2,sniff", "mouse1,mouse3,sniff"]), scored(id=2))
    assert tables["summary"][["target", "total_s"]].to_numpy().tolist() == [["mouse2 + mouse3", 20], ["mouse2", 0]]
    assert tables["pairs"]["total_s"].tolist() == [10, 15, 0]


def test_an_undirected_behaviour_belongs_to_the_pair_in_either_order():
    bouts, whitelist = [(1, 2, "fight", 0, 10), (2, 1, "fight", 0, 10)], ["mouse1,mouse2,fight", "mouse2,mouse1,fight"]
    findings = scored(bouts, whitelist, ["fight"], columns={"mouse1_name": "male", "mouse2_name": "male"})
    (series,) = by_animal(findings.labels)
    assert (who(findings.video, series), len(series.bouts)) == ("male (mouse1) + male (mouse2)", 1)


@pytest.mark.parametrize("prefer_labels", [True, False])
def test_a_review_overrules_predictions_only_where_it_looked(prefer_labels):
    """Frames 100 to 300 were watched: a bout at 120 was rejected, and one from 280 was confirmed."""
    watched = [Correction(1, 2, "sniff", 100, 300), Correction(1, 2, "sniff", 280, 300, is_bout=True)]
    findings = scored(sniffs((280, 300)), scored=[[100, 300]], corrections=watched)
    tables = tables_of(predicted(findings, [(120, 150), (290, 330), (700, 720)]), prefer_labels=prefer_labels)
    assert tables["bouts"][["start_frame", "stop_frame"]].to_numpy().tolist() == [[280, 330], [700, 720]]
    assert tuple(tables["summary"].loc[0, ["source", "covered_s"]]) == ("model + review", 100)


def test_an_undirected_bout_that_is_listed_in_both_orders_is_one_bout():
    bouts, whitelist = [(1, 2, "fight", 0, 10), (2, 1, "fight", 0, 10)], ["mouse1,mouse2,fight", "mouse2,mouse1,fight"]
    tables = tables_of(scored(bouts, whitelist, ["fight"]))
    assert len(tables["bouts"]) == 1 and "pairs" not in tables


def test_a_review_does_not_bring_a_recording_s_labels_into_groups_of_predictions():
    """People scored the first half and found 10 s. The model finds 30 s there, and a review rejected 1 s of it."""
    findings = scored(sniffs((0, 100)), scored=[[0, 500]], corrections=[Correction(1, 2, "sniff", 290, 300)])
    tables = tables_of(predicted(findings, [(0, 300)], source=HELD_OUT))
    assert tables["summary"]["total_s"].tolist() == [10]
    assert tables["groups"][["source", "total_s_mean"]].to_numpy().tolist() == [["model", 29]]


def test_stretches_that_a_model_chose_are_reported_but_make_no_group_mean():
    chosen = scored(sniffs((100, 140)), scored=[[100, 150]], training_only=[[100, 150]])
    corrected = scored(sniffs((100, 140)), training_only=[[100, 150]], id=2)
    tables = tables_of(chosen, corrected)
    assert tables["summary"]["percent_time"].tolist() == [80, 4]
    assert tuple(tables["groups"].loc[0, ["percent_time_mean", "missing"]]) == (4, 1)


def test_a_behaviour_that_was_named_later_is_not_scored_before():
    findings = scored(sniffs((600, 610)), unwatched={"mouse1,mouse2,sniff": [[0, 500]]})
    assert summary(findings, "covered_s", "percent_time") == (50, 2)


def test_what_a_model_wrote_stays_marked(tmp_path):
    people, again = scored(sniffs((0, 10))), scored(sniffs((0, 10)), is_model_labelled=True)
    model = predicted(unlabelled(scored()), [(0, 10)])
    assert [as_labels(one, one.reported(), tmp_path).made_by_model for one in (people, again, model)] == [0, 1, 1]
    tables = tables_of(again)
    assert (tables["bouts"]["source"][0], tables["groups"]["source"][0]) == ("model-labelled", "model")
    assert predicted(people, []).compared() and not predicted(again, []).compared()


def test_scored_behaviours_at_two_landmarks_give_a_preference():
    landmarks = [Landmark(name, [[0, 0]]) for name in ("familiar", "novel", "very_novel")]
    bouts = [(1, 1, "explore_novel", 0, 300), (1, 1, "explore_familiar", 600, 700)]
    findings = scored(bouts, [f"mouse1,self,explore_{one.name}" for one in landmarks], landmarks=landmarks)
    assert tables_of(findings)["summary"]["preference_index"].isna().all()
    tables = tables_of(replace(findings, preference=["novel", "familiar"]), bin_s=25)
    name = "explore_novel vs explore_familiar"
    row = tables["summary"].set_index("behaviour").loc[name]
    assert (row["preference_index"], row["total_s"]) == (0.5, 40)
    np.testing.assert_array_equal(tables["bins"].query("behaviour == @name")["preference_index"], [1, 1, -1, np.nan])


def test_a_preference_outlasts_a_review_of_one_side_and_ignores_capitals():
    landmarks = [Landmark(name, [[0, 0]]) for name in ("familiar", "Novel")]
    whitelist = [f"mouse1,self,at_{one.name}" for one in landmarks]
    both = scored([(1, 1, "at_Novel", 0, 300), (1, 1, "at_familiar", 600, 700)], whitelist, landmarks=landmarks)
    watched = [Correction(1, 1, "at_familiar", 600, 700, is_bout=True)]
    findings = scored([(1, 1, "at_familiar", 600, 700)], whitelist[:1], scored=[[600, 700]], corrections=watched)
    video = replace(findings.video, landmarks=landmarks)
    findings = replace(findings, video=video, predictions=[replace(one, source=MODEL) for one in both.labels])
    row = tables_of(findings)["summary"].set_index("behaviour").loc["at_Novel vs at_familiar"]
    assert (row["preference_index"], row["source"]) == (0.5, "model + review")


def test_groups_give_every_cause_of_an_na():
    at_chance = predicted(unlabelled(scored()), [], is_at_chance=True, note="at chance")
    broken = Findings(Video(3, "lab", "test", 10.0), [Series.blank((1, 2), "sniff", (), "unusable")], [])
    assert tables_of(at_chance, broken)["groups"]["note"].tolist() == ["at chance; unusable"]


def test_group_means_leave_out_what_is_unknown():
    recordings = [scored(sniffs((0, stop)), id=stop) for stop in (20, 60)]
    broken = Findings(Video(3, "lab", "test", 10.0), [Series.blank((1, 2), "sniff", ())], ["cut short"])
    row = tables_of(*recordings, broken)["groups"].iloc[0]
    assert (row["recordings"], row["missing"], row["total_s_mean"], row["total_s_sem"]) == (2, 1, 4, 2)


def attacks(number, attacker, **columns):
    whitelist = ["mouse1,mouse2,attack", "mouse2,mouse1,attack", "mouse1,mouse2,fight"]
    return scored([(attacker, 3 - attacker, "attack", 0, 76)], whitelist, ["fight"], id=number, columns=columns)


def attack_times(*recordings):
    groups = tables_of(*recordings)["groups"]
    assert groups["recordings"].tolist() == [len(recordings)] * 3
    return groups.query("behaviour == 'attack'").set_index("animal")["total_s_mean"].to_dict()


def test_groups_never_pool_by_the_tracker_s_names():
    first = attacks(1, 1, mouse1_name="track_0", mouse2_name="track_1")
    second = attacks(2, 1, mouse1_name="track_1", mouse2_name="track_0")
    assert attack_times(first, second) == {"mouse1": 7.6, "mouse2": 0}


def test_groups_pool_by_roles_that_recur():
    def cast(first, second):
        return {"mouse1_name": first, "mouse1_role": first, "mouse2_name": second, "mouse2_role": second}

    roles = attack_times(attacks(1, 1, **cast("host", "guest")), attacks(2, 2, **cast("guest", "host")))
    assert roles == {"host": 7.6, "guest": 0}
    individuals = attack_times(attacks(1, 1, **cast("m1", "m2")), attacks(2, 1, **cast("m3", "m4")))
    assert individuals == {"mouse1": 7.6, "mouse2": 0}
    residents = attack_times(attacks(1, 1, **cast("m1", "guest")), attacks(2, 1, **cast("m3", "guest")))
    assert residents == {"mouse1": 7.6, "guest": 0}


def test_groups_are_compared_on_one_source():
    """People find 10 s and the model 15 s in every recording. Only the controls were scored."""

    def recording(number, group):
        findings = scored(sniffs((0, 100)), id=number, columns={"group": group})
        if group == "control":
            return predicted(findings, [(0, 150)], source=HELD_OUT)
        return predicted(unlabelled(findings), [(0, 150)])

    controls = [recording(number, "control") for number in range(3)]
    tables = tables_of(*controls, *(recording(number, "treated") for number in (3, 4)))
    assert tables["summary"]["total_s"].tolist() == [10, 10, 10, 15, 15]
    for name in ("groups", "group_bins"):
        assert set(tables[name]["source"]) == {"model"}
        assert tables[name].groupby("group")["total_s_mean"].sum().tolist() == [15, 15]
    assert tables_of(*controls)["groups"]["total_s_mean"].tolist() == [10]
    assert tables_of(*controls, prefer_labels=False)["groups"]["total_s_mean"].tolist() == [15]

    learnt_from = [replace(one, predictions=[]) for one in controls]
    groups = tables_of(*learnt_from, recording(3, "treated"))["groups"]
    assert groups[["source", "recordings", "missing"]].to_numpy().tolist() == [["labels", 3, 0], ["labels", 0, 1]]


def test_own_columns_never_overwrite_ours():
    columns = {"source": "Charles River", "table_source": "x", "dose": "007", "unit": "B"}
    tables = tables_of(scored(columns=columns), by=["Unit", "dose"])
    row = tables["summary"].iloc[0]
    assert (row["source"], row["table_table_source"], row["dose"]) == ("labels", "Charles River", "007")
    assert tuple(tables["animals"].loc[0, ["table_unit", "dose", "unit"]]) == ("B", "007", "1 mouse1")


def test_groups_need_one_or_two_columns_of_the_table():
    with pytest.raises(InputError, match=r"no column 'sexx'.\nUse: lab_id, group, sex"):
        tables_of(scored(columns={"sex": "male"}), by=["sexx"])
    for by in ([], ["a", "b", "c"], ["sex", "Sex"]):
        with pytest.raises(InputError, match="--by"):
            Options(by=by)


def test_a_spreadsheet_gets_na_and_small_p_values():
    table = pd.DataFrame({"total_s": [2.0, np.nan, -1e-9, 1 / 3], "p": [3.14159e-7, np.nan, 1, 0.5]})
    assert for_spreadsheet(table).to_dict("list") == {
        "total_s": ["2", "NA", "0", "0.3333"],
        "p": ["3.142e-07", "NA", "1", "0.5"],
    }


def test_twelve_hours_in_bins_of_a_second_take_little_memory():
    frames = 12 * 3600 * 10
    findings = scored(sniffs(*((start, start + 20) for start in range(0, frames, 50))), frames=frames)
    tracemalloc.start()
    bins = tables_of(findings, bin_s=1)["bins"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(bins), bins["total_s"].sum(), bins["bouts"].sum()) == (43_200, 17_280, 8640)
    assert peak < 150e6  # an array of bouts by bins would take 3 GB


def test_a_models_labels_stay_marked_after_a_review_and_are_compared_only_where_they_were_reviewed():
    corrections = [Correction(1, 2, "sniff", 100, 200)]
    findings = predicted(
        scored(sniffs((0, 10)), scored=[[0, 500]], corrections=corrections, is_model_labelled=True), []
    )
    assert [one.source for one in findings.reported()] == ["model-labelled"]
    assert [labels.covered.tolist() for labels, _ in findings.compared()] == [[[100, 200]]]
