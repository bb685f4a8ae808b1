"""The lists of stretches to review."""

from collections import Counter

import numpy as np

from lib.data.catalogue import Bout, Entry, PoseFacts
from lib.data.spans import as_mask, merged, runs
from lib.data.video import Correction, Video
from lib.io.annotation import with_corrections
from lib.pages import review_queue as queue

FPS, FRAMES, PAIR = 10, 6000, (1, 2)
WHITELIST = ["mouse1,mouse2,attack", "mouse1,mouse2,sniff"]


def entry(number, bouts=None, reviewed=(), tracked=(0, FRAMES), **video):
    corrections = [Correction(*PAIR, action, *span) for span in reviewed for action in ("attack", "sniff")]
    video = Video(number, "lab", "train", FPS, whitelist=WHITELIST, corrections=corrections, **video)
    facts = PoseFacts("", FRAMES, [1, 2], [0, 0], [[list(tracked)]] * 2, [], 10.0, 8.0, 0.0)
    return with_corrections(Entry(video, facts, bouts=bouts))


def prediction(action, levels, f1=0.3, covered=(0, FRAMES)):
    """`levels` gives the probability of the 2 s that begin at some frames."""
    probability = np.zeros(FRAMES, np.float16)
    for start, level in levels.items():
        probability[start : start + 20] = level
    return queue.Prediction(PAIR, action, 0.2, f1, merged([covered]), runs(probability > 0.2), probability)


def middles(suggestions):
    return [(one.start + one.stop) // 2 for one in suggestions]


def test_doubt_comes_before_certainty_and_only_in_tracked_time_that_nobody_watched():
    levels = {100: 0.99, 300: 0.05, 500: 0.4, 700: 0.4, 900: 0.2, 5500: 0.4}
    predictions = {1: [prediction("attack", levels, covered=(0, 5000))]}
    found = queue.most_instructive([entry(1, reviewed=[(690, 730)])], predictions, 4)
    assert middles(found) == [510, 910, 310, 110]


def test_the_behaviour_with_most_to_gain_gets_most_turns_over_all_recordings():
    own = [
        prediction("attack", dict.fromkeys(range(100, FRAMES, 200), 0.4), f1=0.2),
        prediction("sniff", dict.fromkeys(range(200, FRAMES, 200), 0.4), f1=0.6),
    ]
    found = queue.most_instructive([entry(1), entry(2)], {1: own, 2: own}, 20)
    assert Counter(one.action for one in found) == {"attack": 16, "sniff": 4}
    assert Counter(one.video for one in found) == {1: 10, 2: 10}


def test_errors_are_listed_until_they_are_reviewed():
    bouts = [Bout(*PAIR, "attack", start, start + 20) for start in (110, 900)]
    predictions = {1: [prediction("attack", {100: 0.9, 300: 0.9, 500: 0.9})]}

    def listed(one, kind):
        return middles(queue.bouts_of([one], predictions, "attack", kind))

    scored = entry(1, bouts, reviewed=[(490, 530)])
    assert [listed(scored, kind) for kind in ("false", "missed", "predicted")] == [[310], [910], []]
    unscored = entry(1, reviewed=[(490, 530)])
    assert [listed(unscored, kind) for kind in ("false", "missed", "predicted")] == [[], [], [110, 310]]


def test_random_stretches_cover_the_open_time_once():
    entries = [entry(1, bouts=[]), entry(2, reviewed=[(1000, 2000)], tracked=(500, FRAMES))]
    found = queue.at_random(entries, FRAMES, np.random.default_rng(0))
    assert {one.video for one in found} == {2} and middles(found) != sorted(middles(found))
    assert runs(as_mask([(one.start, one.stop) for one in found], FRAMES)).tolist() == [[500, 1000], [2000, FRAMES]]
    assert sum(one.stop - one.start for one in found) == 4500


def test_time_that_only_a_model_labelled_is_offered():
    one = entry(1, [Bout(*PAIR, "attack", 100, 120)], reviewed=[(1000, 2000)], is_model_labelled=True)
    found = queue.at_random([one], FRAMES, np.random.default_rng(0))
    assert runs(as_mask([(own.start, own.stop) for own in found], FRAMES)).tolist() == [[0, 1000], [2000, FRAMES]]
    predictions = {1: [prediction("attack", {100: 0.4, 1500: 0.4})]}
    assert middles(queue.most_instructive([one], predictions, 1)) == [110]
    assert middles(queue.bouts_of([one], predictions, "attack", "predicted")) == [110]
