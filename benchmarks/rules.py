"""The measures that need no labels, against people's labels in three real studies."""

import numpy as np

from lib.config import make_settings
from lib.data.spans import as_mask
from lib.results.series import Findings
from lib.results.sources import from_data

from .measure import SHARED, print_row

# For each study, the rules and the behaviours that they are held against.
CHECKS = {
    "novel_object": [("rule_near_object1", ["explore_object1"]), ("rule_near_object2", ["explore_object2"])],
    "mouse_pairs": [
        ("rule_nose_to_nose", ["nosetonose"]),
        ("rule_nose_to_rear", ["sniffgenital"]),
        ("rule_following", ["follow"]),
        ("rule_close", ["affiliative", "follow", "mutualcircle", "nosetonose", "sniffbody", "sniffgenital"]),
    ],
    "open_field": [("rule_moving", ["walking"])],
}
OPEN_FIELD_LAG_S = 0.45  # by which that study's labels trail its pose


def seconds(findings: Findings, rule: str, behaviours: list[str], lag_s: float = 0.0) -> np.ndarray:
    """Labelled, found by the rule, and both. A rule with an agent counts only if it names the same one."""
    totals = np.zeros(3)
    for own in (one for one in findings.rules if one.action == rule):
        known = as_mask(own.covered, findings.window[1]) & as_mask(findings.labels[0].covered, findings.window[1])
        same = [one for one in findings.labels if one.action in behaviours and set(one.actors) <= set(own.actors)]
        true = as_mask([span for one in same for span in one.bouts.tolist()], len(known)) & known
        found = as_mask(own.bouts + round(lag_s * findings.video.fps), len(known)) & known
        totals += [true.sum(), found.sum(), (true & found).sum()]
    return totals / findings.video.fps


def print_agreement(study: str, title: str, times: np.ndarray) -> None:
    """`times` has a row of `seconds` for each recording."""
    labelled, found, both = times.sum(axis=0)
    r = f"{np.corrcoef(times[:, 0], times[:, 1])[0, 1]:.2f}" if len(times) > 2 else "-"
    scores = f"F1 {2 * both / (labelled + found):.2f}", f"precision {both / found:.2f}", f"recall {both / labelled:.2f}"
    print_row(study, title, f"n = {len(times)}", *scores, f"time ratio {found / labelled:.2f}", f"r {r}")


def main() -> None:
    for study, checks in CHECKS.items():
        sources, jobs = from_data(SHARED / study, make_settings())
        labelled = [found for job in jobs if job.video.whitelist and (found := sources.examine(job)[0]).labels]
        times = np.array([[seconds(findings, *check) for findings in labelled] for check in checks])
        for (rule, behaviours), own in zip(checks, times):
            print_agreement(study, f"{rule} against {', '.join(behaviours)}", own)
        if study == "open_field":
            lagged = np.array([seconds(findings, *checks[0], OPEN_FIELD_LAG_S) for findings in labelled])
            print_agreement(study, "the same, allowing for the labels' lag", lagged)
        if study == "novel_object":
            print_agreement(study, "both objects", times.sum(axis=0))
            first, second = times[..., :2]
            indices = (second - first) / (second + first)
            error = np.abs(np.diff(indices)).mean()
            print_row(study, "preference index", f"r {np.corrcoef(indices.T)[0, 1]:.2f}", f"mean error {error:.2f}")


if __name__ == "__main__":
    main()
