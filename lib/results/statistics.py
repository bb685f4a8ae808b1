"""Statistics over animals: each animal's values, the means of groups, and tests between groups.

`subject` names the columns within which groups are compared (lab, animal and behaviour), and `by` those that make
a group.
"""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from .measures import EXTRAS, TIMES

AMOUNTS = [*TIMES, *EXTRAS]
TESTED = ("percent_time", "bouts_per_min", "latency_s", "distance_cm", "speed_cm_s", "preference_index")
COUNTS = ["recordings", "missing", "from_labels", "from_model", "partly_covered"]
MAX_GROUPS = 24  # a column with more values holds measurements or names, not groups
CHANCE = "chance"
WELCH, PAIRED, LOG_RANK, ONE_SAMPLE = "Welch's t", "paired t", "log-rank", "one-sample t"
METHODS = {
    WELCH: "Groups were compared on one source, by Welch's t-test.",
    PAIRED: "Groups of the same animals were compared on one source, by a paired t-test.",
    LOG_RANK: "Latencies were compared by the log-rank test and the difference in restricted means.",
    ONE_SAMPLE: "Preference indices were tested against 0 by a one-sample t-test.",
}


class Outcome(NamedTuple):
    """One test of group b against group a."""

    n_a: int
    n_b: int
    mean_a: float
    mean_b: float
    difference: float = np.nan
    ci_low: float = np.nan
    ci_high: float = np.nan
    test: str = ""
    p: float = np.nan
    note: str = ""


class GroupValues(NamedTuple):
    """One measure of the animals of one group."""

    units: np.ndarray
    values: np.ndarray
    is_censored: np.ndarray

    def take(self, which: np.ndarray) -> "GroupValues":
        return GroupValues(*(column[which] for column in self))


def over_recordings(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """A row for each unit among `keys`: the mean of its recordings. If one latency is censored, so is their mean."""
    units = rows.groupby([*keys, "unit"], sort=True)
    means = units[["covered_s", "tracked_share", *AMOUNTS]].mean()
    return pd.concat([units[COUNTS].sum(), means, units["latency_censored"].max()], axis=1).reset_index()


def over_animals(animals: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """From `over_recordings`: means and standard errors among `keys`, with what they rest on."""
    groups = animals.groupby(keys, sort=True)
    counts = [groups["total_s"].count().rename("animals"), groups[[*COUNTS, "latency_censored"]].sum().astype(int)]
    coverage = groups[["covered_s", "tracked_share"]].mean().add_suffix("_mean")
    amounts = pd.concat([groups[AMOUNTS].mean().add_suffix("_mean"), groups[AMOUNTS].sem().add_suffix("_sem")], axis=1)
    in_order = [f"{name}_{statistic}" for name in AMOUNTS for statistic in ("mean", "sem")]
    return pd.concat([*counts, coverage, amounts[in_order]], axis=1).reset_index()


def comparisons(animals: pd.DataFrame, subject: list[str], by: list[str]) -> pd.DataFrame:
    """From `over_recordings`: a test of each measure, for every two groups that differ in one column of `by`."""
    rows = [
        (*key, measure, *names, *_noted(outcome, own["note"].iloc[0]))
        for key, own in animals[animals["recordings"] > 0].groupby(subject)
        for measure, names, outcome in _tests(own, by)
    ]
    table = pd.DataFrame(rows, columns=[*subject, "measure", "group_a", "group_b", *Outcome._fields])
    adjusted = np.full(len(table), np.nan)
    if (is_tested := table["p"].notna().to_numpy()).any():
        from scipy.stats import false_discovery_control

        adjusted[is_tested] = false_discovery_control(table["p"][is_tested])
    table.insert(len(table.columns) - 1, "p_adjusted", adjusted)
    return table


def describe_tests(table: pd.DataFrame) -> str:
    """For a methods paragraph: the tests that gave a p-value in this table of `comparisons`."""
    if not (used := set(table["test"][table["p"].notna()])):
        return ""
    unit = "The unit of analysis was the animal, and its recordings under one condition were averaged."
    correction = "Tests were two-sided, and p-values were adjusted over all of them by Benjamini and Hochberg's method."
    return " ".join([unit, *(text for test, text in METHODS.items() if test in used), correction])


def _tests(animals: pd.DataFrame, by: list[str]) -> Iterator[tuple[str, tuple[str, str], Outcome]]:
    groups = defaultdict(list)
    for row, group in enumerate(zip(*(animals[column].tolist() for column in by))):
        groups[group].append(row)
    named = sorted(group for group in groups if all(group))
    pairs = [(a, b) for a, b in combinations(named, 2) if sum(x != y for x, y in zip(a, b)) == 1]
    units, is_censored = animals["unit"].to_numpy(str), animals["latency_censored"].to_numpy() == 1
    is_preference = animals["preference_index"].notna().any()
    for measure in ("percent_time", "preference_index") if is_preference else TESTED:
        everyone = GroupValues(units, animals[measure].to_numpy(), is_censored)
        is_known = np.isfinite(everyone.values)
        if not is_known.any():
            continue
        samples = {group: everyone.take(np.compress(is_known[rows], rows)) for group, rows in groups.items()}
        for a, b in pairs:
            yield measure, (_name(a), _name(b)), _compare(samples[a], samples[b], measure == "latency_s")
        if measure == "preference_index":
            for group in named or sorted(samples):
                yield measure, (CHANCE, _name(group)), _against_zero(samples[group].values)


def _name(group: Sequence[str]) -> str:
    return ", ".join(filter(None, group)) or "all"


def _compare(a: GroupValues, b: GroupValues, is_latency: bool) -> Outcome:
    """Paired if most animals are in both groups, and without the others; else without those that are in both."""
    shared, in_a, in_b = np.intersect1d(a.units, b.units, return_indices=True)
    everyone = len(a.units) + len(b.units) - len(shared)
    if is_paired := 2 * len(shared) > everyone:
        a, b = a.take(in_a), b.take(in_b)
        left_out, why = everyone - len(shared), "in only one group"
    else:
        a, b = (sample.take(~np.isin(sample.units, shared)) for sample in (a, b))
        left_out, why = len(shared), "in both groups"
    if min(len(a.units), len(b.units)) < 2:
        outcome = _untested(a.values, b.values, "a test needs two animals in each group")
    elif is_latency and not is_paired:
        outcome = _log_rank(a, b)
    else:
        # Latencies that are cut off where the first was censored are all known.
        limit = np.min([*a.values[a.is_censored], *b.values[b.is_censored], np.inf]) if is_latency else np.inf
        outcome = _t_test(np.minimum(a.values, limit), np.minimum(b.values, limit), is_paired)
        outcome = _noted(outcome, f"latencies cut off at {limit:g} s" if limit < np.inf else "")
    return _noted(outcome, f"left out: {left_out} {why}" if left_out else "")


def _noted(outcome: Outcome, note: str) -> Outcome:
    return outcome._replace(note="; ".join(filter(None, (outcome.note, note))))


def _untested(a: np.ndarray, b: np.ndarray, note: str) -> Outcome:
    mean_a, mean_b = (values.mean() if len(values) else np.nan for values in (a, b))
    return Outcome(len(a), len(b), mean_a, mean_b, mean_b - mean_a, note=note)


def _against_zero(values: np.ndarray) -> Outcome:
    if len(values) < 2:
        return _untested(np.zeros(1), values, "a test needs two animals")._replace(n_a=0)
    outcome = _t_test(np.zeros(len(values)), values, is_paired=True)
    return outcome._replace(n_a=0, test=outcome.test and ONE_SAMPLE)


def _t_test(a: np.ndarray, b: np.ndarray, is_paired: bool) -> Outcome:
    from scipy.stats import ttest_ind, ttest_rel

    if np.isclose(np.ptp(b - a) if is_paired else np.ptp(a) + np.ptp(b), 0):
        return _untested(a, b, "the animals do not vary")
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of a group whose values are all equal
        result = ttest_rel(b, a) if is_paired else ttest_ind(b, a, equal_var=False)
    low, high = result.confidence_interval()
    name = PAIRED if is_paired else WELCH
    return _untested(a, b, "")._replace(ci_low=low, ci_high=high, test=name, p=result.pvalue)


def _log_rank(a: GroupValues, b: GroupValues) -> Outcome:
    """The means are restricted: they count time up to a limit, until which both groups' curves are known."""
    from scipy.stats import CensoredData, logrank
    from scipy.stats import t as student

    if a.is_censored.all() and b.is_censored.all():
        return _untested(a.values, b.values, "no animal has a bout")
    curves = [kaplan_meier(sample.values, sample.is_censored) for sample in (a, b)]
    unfinished = [curve.time_s[-1] for curve in curves if curve.share_without_bout[-1] > 0]
    limit = min(unfinished, default=max(curve.time_s[-1] for curve in curves))
    (mean_a, variance_a), (mean_b, variance_b) = (curve.restricted_mean(limit) for curve in curves)
    n_a, n_b = len(a.units), len(b.units)
    reach = student.ppf(0.975, n_a + n_b - 2) * np.sqrt(variance_a * n_a / (n_a - 1) + variance_b * n_b / (n_b - 1))
    with np.errstate(invalid="ignore"):  # if all start at once
        p = logrank(*(CensoredData.right_censored(sample.values, sample.is_censored) for sample in (a, b))).pvalue
    difference, note = mean_b - mean_a, f"means up to {limit:g} s" if unfinished else ""
    return Outcome(n_a, n_b, mean_a, mean_b, difference, difference - reach, difference + reach, LOG_RANK, p, note)


class Curve(NamedTuple):
    """A Kaplan-Meier curve, with a step at time 0 and at each latency, censored or not."""

    time_s: np.ndarray
    share_without_bout: np.ndarray  # from that time on
    at_risk: np.ndarray  # animals without a bout that were watched until then
    first_bouts: np.ndarray

    def restricted_mean(self, limit: float) -> tuple[float, float]:
        """The area under the curve up to `limit`, and its variance by Greenwood's formula."""
        areas = self.share_without_bout * np.diff(np.minimum(self.time_s, limit), append=limit)
        areas_after = areas[::-1].cumsum()[::-1]
        survivors = np.maximum(self.at_risk - self.first_bouts, 1)  # with none, no area follows
        return areas.sum(), np.sum(areas_after**2 * self.first_bouts / (self.at_risk * survivors))


def kaplan_meier(latencies: np.ndarray, is_censored: np.ndarray) -> Curve:
    times = np.union1d(0, latencies)
    at_risk = len(latencies) - np.sort(latencies).searchsorted(times)
    first_bouts = np.bincount(times.searchsorted(latencies[~is_censored]), minlength=len(times))
    return Curve(times, np.cumprod(1 - first_bouts / at_risk), at_risk, first_bouts)


def survival(animals: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """From `over_recordings`: the steps of a `Curve` for each combination of `keys`."""
    known = animals[animals["recordings"] > 0]
    latencies, is_censored = known["latency_s"].to_numpy(), known["latency_censored"].to_numpy() == 1
    steps = [
        (*key, *step)
        for key, rows in known.groupby(keys).indices.items()
        for step in zip(*kaplan_meier(latencies[rows], is_censored[rows]))
    ]
    return pd.DataFrame(steps, columns=[*keys, *Curve._fields])
