"""Tests between groups, against scipy on the animals' own values."""

import numpy as np
import pandas as pd
import pytest
from constructed import predicted, scored, sniffs, tables_of
from scipy import stats

from lib.results.statistics import AMOUNTS, comparisons, describe_tests, kaplan_meier


def recording(number, seconds, start=0, animal="", **columns):
    """Of 100 s, so that the seconds of sniffing are also its percentage."""
    bouts = sniffs((10 * start, 10 * (start + seconds))) if seconds else []
    return scored(bouts, id=number, columns=columns, subjects={"1": animal} if animal else {})


def study(**groups):
    cases = [(group, *np.atleast_1d(case).tolist()) for group, own in groups.items() for case in own]
    return [recording(number, *case, group=group) for number, (group, *case) in enumerate(cases)]


def rows_for(measure, recordings, **options):
    return tables_of(*recordings, **options)["comparisons"].query("measure == @measure")


def assert_agrees(row, reference):
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(tuple(reference.confidence_interval()))
    assert row["p"] == pytest.approx(reference.pvalue)


def test_two_groups_get_welch_s_test_and_a_correction():
    control, treated = [10, 12, 17], [20, 31, 24, 40]
    table = tables_of(*study(control=control, treated=treated, sham=[11, 15]))["comparisons"]
    row = table.query("measure == 'percent_time' and group_a == 'control' and group_b == 'treated'").iloc[0]
    assert (row["n_a"], row["n_b"], row["difference"], row["test"]) == (3, 4, 15.75, "Welch's t")
    assert_agrees(row, stats.ttest_ind(treated, control, equal_var=False))
    assert table["p"].count() == 3  # the counts and latencies are all equal
    assert row["p_adjusted"] == pytest.approx(min(3 * row["p"], 1.5 * sorted(table["p"].dropna())[1]))


def test_the_unit_is_the_animal():
    times = {"a": [10, 12, 14], "b": [20], "c": [30, 50], "d": [34]}
    cases = [(seconds, animal) for animal, own in times.items() for seconds in own]
    recordings = [
        recording(number, seconds, animal=animal, group="control" if animal in "ab" else "treated")
        for number, (seconds, animal) in enumerate(cases)
    ]
    row = rows_for("percent_time", recordings).iloc[0]
    assert (row["n_a"], row["n_b"]) == (2, 2)
    assert_agrees(row, stats.ttest_ind([40, 34], [12, 20], equal_var=False))
    groups = tables_of(*recordings)["groups"]
    assert groups[["animals", "recordings", "total_s_mean", "total_s_sem"]].to_numpy().tolist()[0] == [2, 4, 16, 4]


def test_animals_in_both_groups_get_a_paired_test():
    days = {"before": {"a": 10, "b": 30, "c": 50, "d": 5}, "drug": {"c": 54, "a": 13, "b": 35}}
    cases = [(seconds, animal, day) for day, own in days.items() for animal, seconds in own.items()]
    recordings = [
        recording(number, seconds, animal=animal, day=day) for number, (seconds, animal, day) in enumerate(cases)
    ]
    row = rows_for("percent_time", recordings, by=["day"]).iloc[0]
    assert (row["test"], row["n_a"], row["difference"]) == ("paired t", 3, 4)
    assert row["note"] == "left out: 1 in only one group"
    assert_agrees(row, stats.ttest_rel([13, 35, 54], [10, 30, 50]))


def test_two_labs_that_number_their_animals_alike_have_different_animals():
    times = {"north": [10, 12, 17], "south": [20, 31, 24]}
    recordings = [
        scored(sniffs((0, 10 * seconds)), id=seconds, lab=lab, subjects={"1": str(animal)})
        for lab, own in times.items()
        for animal, seconds in enumerate(own)
    ]
    row = rows_for("percent_time", recordings, by=["lab_id"]).iloc[0]
    assert_agrees(row, stats.ttest_ind(times["south"], times["north"], equal_var=False))


def test_two_columns_compare_groups_that_differ_in_one():
    cells = [(group, sex) for group in ("control", "treated") for sex in ("f", "m")] * 2 + [("", "f")]
    recordings = [recording(n, 1 + n**2, group=group, sex=sex) for n, (group, sex) in enumerate(cells)]
    rows = rows_for("percent_time", recordings, by=["group", "sex"])
    assert rows[["group_a", "group_b", "difference"]].to_numpy().tolist() == [
        ["control, f", "control, m", 5],
        ["control, f", "treated, f", 12],
        ["control, m", "treated, m", 16],
        ["treated, f", "treated, m", 9],
    ]


def test_the_methods_name_only_the_tests_that_were_made():
    table = pd.DataFrame({"test": ["one-sample t", "Welch's t"], "p": [0.2, np.nan]})
    assert "against 0" in describe_tests(table) and "Groups" not in describe_tests(table)
    assert describe_tests(table[1:]) == ""


def test_too_few_animals_give_no_p_value():
    row = rows_for("percent_time", study(control=[10], treated=[20, 30])).iloc[0]
    assert (row["difference"], row["note"]) == (15, "a test needs two animals in each group") and np.isnan(row["p"])


def test_a_model_s_caution_reaches_the_comparison():
    recordings = [predicted(one, [(0, 10 + one.video.id)], note="too few bouts") for one in study(a=[1, 2], b=[3, 5])]
    for prefer_labels, note in ((True, ""), (False, "too few bouts")):
        assert rows_for("percent_time", recordings, prefer_labels=prefer_labels)["note"].tolist() == [note]
        assert set(tables_of(*recordings, prefer_labels=prefer_labels)["groups"]["note"]) == {note}


def test_censored_latencies_get_a_survival_curve_and_the_log_rank_test():
    recordings = study(control=[(1, 10), (1, 20), (1, 30), (1, 40)], treated=[(1, 30), (1, 70), (0, 0), (0, 0)])
    row = rows_for("latency_s", recordings).iloc[0]
    treated = stats.CensoredData(uncensored=[30, 70], right=[100, 100])
    assert row["p"] == pytest.approx(stats.logrank([10, 20, 30, 40], treated).pvalue)
    assert (row["test"], row["mean_a"], row["mean_b"], row["note"]) == ("log-rank", 25, 75, "means up to 100 s")
    # With everyone watched to the limit, Greenwood's variance is that of the mean.
    interval = stats.ttest_ind([30, 70, 100, 100], [10, 20, 30, 40]).confidence_interval()
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(tuple(interval))
    steps = tables_of(*recordings)["survival"].query("group == 'treated'")
    assert steps[["time_s", "share_without_bout", "at_risk"]].to_numpy().tolist() == [
        [0, 1, 4],
        [30, 0.75, 4],
        [70, 0.5, 3],
        [100, 0.5, 2],
    ]


def test_the_survival_curve_is_scipy_s():
    rng = np.random.default_rng(0)
    latencies, is_censored = rng.integers(0, 20, 40).astype(float), rng.random(40) < 0.3
    curve = kaplan_meier(latencies, is_censored)
    reference = stats.ecdf(stats.CensoredData.right_censored(latencies, is_censored)).sf
    np.testing.assert_allclose(curve.share_without_bout, reference.evaluate(curve.time_s))


def test_shuffled_groups_give_one_false_finding_in_twenty():
    """Skewed times, counts, and latencies of which a fifth are censored, for 24 animals."""
    rng, shuffles, size = np.random.default_rng(0), 400, 24
    latency = rng.exponential(180, size)
    animals = pd.DataFrame(dict.fromkeys(AMOUNTS, np.nan) | {"unit": range(size), "recordings": 1, "note": ""}).assign(
        percent_time=rng.gamma(2, 4, size),
        bouts_per_min=rng.poisson(12, size) / 5,
        latency_s=latency.clip(max=300),
        latency_censored=latency > 300,
    )
    shuffled = [animals.assign(shuffle=n, group=rng.permutation(["a", "b"] * (size // 2))) for n in range(shuffles)]
    table = comparisons(pd.concat(shuffled), ["shuffle"], ["group"])
    shares = (table["p"] < 0.05).groupby(table["measure"]).mean()
    assert len(shares) == 3 and shares.between(0.025, 0.085).all() and 0.035 < shares.mean() < 0.065
    assert 0.93 < ((table["ci_low"] < 0) & (table["ci_high"] > 0)).mean() < 0.97
    assert not (table["p_adjusted"] < 0.05).any()
