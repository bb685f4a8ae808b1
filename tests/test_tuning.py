"""Stage 4 on made-up labels and probabilities: cross-fitting, reported bouts, exclusivity, roles and verdicts."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from lib.config import make_settings
from lib.data.catalogue import BOUT_COLUMNS, TRACK, Bout, Catalogue, Entry, PoseFacts, Vocabulary, clip_bouts
from lib.data.declarations import Declarations
from lib.data.spans import runs
from lib.data.video import Video
from lib.errors import InputError
from lib.evaluate import trust
from lib.evaluate.cross_fitting import deal_parts, fit_decoders, row_labels
from lib.evaluate.held_out import decode_held_out, learnt_roles
from lib.evaluate.metric import frame_counts, score_table
from lib.io.probabilities import read_probabilities, video_ids
from lib.io.tracking import read_annotation
from lib.predict.decode import Threshold, decode, rows_of, smooth_row
from lib.predict.model_folder import Model, TrainingData
from lib.predict.thresholds import THRESHOLDS, Grid, try_grid

FPS, FRAMES = 30, 3600


def make_entry(number, bouts, whitelist=("mouse1,mouse2,sniff",), lab="A", frames=FRAMES, fps=FPS, **video):
    pose = PoseFacts(str(number), frames, [1, 2], [0, 0], [[[0, frames]]] * 2, [], 10.0, 8.0, 0.0)
    return Entry(Video(number, lab, "train", fps, whitelist=list(whitelist), **video), pose, bouts=bouts)


def regular(action="sniff", pair=(1, 2), first=40, length=45, every=150):
    return [Bout(*pair, action, start, start + length) for start in range(first, FRAMES - length, every)]


def noisy(entry, inside=0.6, outside=0.1, noise=0.3):
    """Probabilities that follow the labels, with errors that last a few frames."""
    labels = row_labels(entry, {bout.action for bout in entry.bouts})[1]
    rng = np.random.default_rng(entry.video.id)
    errors = np.array([smooth_row(row, 0.3, FPS, "gaussian") for row in rng.random(labels.shape)]) - 0.5
    return (np.where(labels > 0, inside, outside) + errors * noise / errors.std()).clip(0, 1).astype(np.float32)


def stage_4(entries, probabilities, preset="fast", **changes):
    """The model's decoder, and each video as it was decoded when held out."""
    settings = make_settings(preset, changes | {"workers": 1})
    vocabulary, blocks = Vocabulary.of(Catalogue(entries, Declarations(), [])), deal_parts(entries)
    by_id = {entry.video.id: own for entry, own in zip(entries, probabilities)}
    decoder, without = fit_decoders(entries, blocks, lambda entry: by_id[entry.video.id], vocabulary, settings)
    return decoder, [decode_held_out(e, by_id[e.video.id], blocks[e.video.id], without, vocabulary) for e in entries]


def verdict(decoded, action="sniff"):
    table = pd.DataFrame([row for one in decoded for row in one.agreement], columns=trust.COLUMNS)
    return trust.judge(table[table.action == action])


@pytest.mark.parametrize("videos", [1, 6])
def test_labels_never_choose_the_decoding_that_they_score(videos):
    entries = [make_entry(number, regular()) for number in range(videos)]
    probabilities = [noisy(entry) for entry in entries]
    own = [deal_parts(entries)[0][0][1:3]]
    assert own == [(0, FRAMES if videos > 1 else FRAMES // 5)]
    others = clip_bouts(entries[0].bouts, [(own[0][1], FRAMES)])
    relabelled = [replace(entries[0], bouts=[Bout(1, 2, "sniff", 1, own[0][1] - 1), *others]), *entries[1:]]
    (decoder, before), (other_decoder, after) = stage_4(entries, probabilities), stage_4(relabelled, probabilities)
    assert decoder.submitted != other_decoder.submitted
    for kind in ("reported", "submitted"):
        first, second = ([bout for one in run for bout in getattr(one, kind)] for run in (before, after))
        assert clip_bouts(getattr(before[0], kind), own) == clip_bouts(getattr(after[0], kind), own) != []
        assert first != second


def test_two_minutes_of_one_recording_get_thresholds_and_a_score_even_from_small_probabilities():
    entry = make_entry(1, regular(), frames=10 * FRAMES, scored=[[0, FRAMES]])
    decoder, decoded = stage_4([entry], [noisy(entry, 0.02, 0.002, 0.003)])
    assert 0.002 < decoder.submitted.of("A")["sniff"].threshold < 0.02
    assert verdict(decoded).f1 > 0.9 and verdict(decoded).caution == "tested on one recording only"


def test_time_that_a_model_chose_or_labelled_gives_thresholds_only_if_other_bouts_are_few_and_never_a_score():
    by_model = make_entry(1, regular(), is_model_labelled=True)
    decoder, (decoded,) = stage_4([by_model], [noisy(by_model, 0.2, 0.02, 0.01)])
    assert 0.02 < decoder.reported.of("A")["sniff"].threshold < 0.2 and len(decoded.reported) == len(regular())
    assert decoded.true == decoded.submitted == decoded.agreement == []
    assert "unknown" in verdict([decoded]).caution and not verdict([decoded]).at_chance
    fair, chosen = make_entry(2, regular()), make_entry(3, regular(), training_only=[[0, FRAMES]])
    probabilities = [noisy(fair), noisy(by_model, 0.2, 0.02), noisy(chosen, 1, 0.9)]
    assert stage_4([fair, by_model, chosen], probabilities)[0] == stage_4([fair], probabilities)[0]


def test_one_long_bout_sets_no_limit_that_would_erase_brief_ones():
    long, brief = make_entry(1, [Bout(1, 2, "sniff", 1000, 1200)]), make_entry(2, regular(length=15))
    decoder, _ = stage_4([long], [noisy(long, noise=0.05)])
    rows, clear = rows_of(brief.scored_actions()), noisy(brief, noise=0.05)
    assert len(runs(decoder.for_reports(brief, rows, decoder.smoothed(brief, rows, clear))[0])) == len(brief.bouts)


def test_many_reviewed_bouts_outweigh_a_few_fair_ones_and_still_give_no_score():
    fair = make_entry(1, [Bout(1, 2, "sniff", 1000, 1200)])
    reviewed = make_entry(2, regular(length=15), training_only=[[0, FRAMES]])
    decoder, decoded = stage_4([fair, reviewed], [noisy(fair, 0.9, 0.02, 0.01), noisy(reviewed, 0.1, 0.02, 0.01)])
    assert 0.02 < decoder.reported.of("A")["sniff"].threshold < 0.1
    assert len(decoded[1].reported) == len(reviewed.bouts) and verdict(decoded).bouts == 1


def test_reported_bouts_are_as_many_as_the_labelled_ones_where_the_papers_chain_gives_fragments():
    entries = [make_entry(number, regular(length=90, every=400)) for number in range(6)]
    probabilities = [noisy(entry, noise=0.4) for entry in entries]
    ours, papers = (verdict(stage_4(entries, probabilities, preset)[1]) for preset in ("fast", "paper"))
    assert (ours.count_ratio, ours.time_ratio) == pytest.approx((1, 1), abs=0.15) and ours.f1 > papers.f1
    assert papers.count_ratio > 1.5 and "count is" in papers.caution


def test_rivals_do_not_shorten_each_other_and_a_hopeless_one_takes_no_frame():
    whitelist = ["mouse1,mouse2,bite", "mouse1,mouse2,sniff"]
    entries = [make_entry(n, [*regular(), *regular("bite", first=5, length=9, every=900)], whitelist) for n in range(6)]
    probabilities = [np.stack([noisy(e, 0.02, 0.02, 0.01)[0] * 9 - 0.1, noisy(e, noise=0.2)[1]]) for e in entries]
    probabilities = [np.stack([own[0].clip(0) * own[1], own[1]]) for own in probabilities]  # it looks like a sniff
    (_, ours), (_, alone), (_, papers) = (
        stage_4(entries, probabilities, tie_break=rule) for rule in ("learnt_first", "none", "z_score")
    )
    seconds = [
        sum(b.stop - b.start for one in run for b in one.submitted if b.action == "sniff")
        for run in (ours, alone, papers)
    ]
    assert seconds[0] == pytest.approx(seconds[1], rel=0.003) and seconds[2] < 0.98 * seconds[1]
    assert verdict(ours, "bite").at_chance and verdict(papers).time_ratio == pytest.approx(1, abs=0.05)


def test_the_papers_preset_has_one_chain_for_all_actions_and_uses():
    entry = make_entry(1, regular())
    decoder, _ = stage_4([entry], [noisy(entry)], "paper")
    assert decoder.reported == decoder.submitted and decoder.reported.of("A")["sniff"][2:] == (5 / 30, 1 / 3, 0)


def test_actions_overlap_in_reported_bouts_only_as_in_the_labels_and_never_in_the_submission():
    whitelist = ["mouse1,mouse2,chase", "mouse1,mouse2,run", "mouse1,mouse2,sniff", "mouse1,self,rear"]
    bouts = regular("chase") + regular("run") + regular("sniff", first=90) + regular("rear", (1, 1), 140, 40)
    entry = make_entry(1, [*bouts, Bout(1, 2, "sniff", 84, 90)], whitelist)  # one frame of it is a chase's too
    probabilities = noisy(entry, noise=0.05)
    probabilities[:, 40:85] = 0.6
    (decoded,) = stage_4([entry], [probabilities])[1]

    def together(bouts):
        pairs = ((a, b) for a in bouts for b in bouts if a.action < b.action and a.start < b.stop and b.start < a.stop)
        return {(a.action, b.action) for a, b in pairs}

    assert together(decoded.reported) == {("chase", "run")}
    assert not together([bout for bout in decoded.submitted if bout.target == 2])


def test_nothing_is_reported_or_measured_where_an_animal_is_not_there():
    entry = make_entry(1, regular())
    entry = replace(entry, pose=replace(entry.pose, tracked=[[[0, FRAMES]], [[1500, FRAMES]]]))
    (decoded,) = stage_4([entry], [noisy(entry, noise=0.05)])[1]
    assert min(bout.start for bout in decoded.reported) >= 1500 > min(bout.start for bout in decoded.submitted)
    assert verdict([decoded]).bouts == 14 and verdict([decoded]).f1 > 0.9


def test_a_behaviour_that_is_guessed_is_at_chance_however_common_it_is():
    entries = [make_entry(number, regular(length=100)) for number in range(6)]
    guessed = verdict(stage_4(entries, [noisy(entry, 0.5, 0.5) for entry in entries])[1])
    assert guessed.at_chance and guessed.f1 == pytest.approx(guessed.chance_f1, abs=0.05) and guessed.f1 > 0.5


def test_one_missed_bout_is_no_verdict_unless_there_are_no_others():
    labels = np.array([[0] * 90 + [1] * 10], np.int8)
    rows = trust.agreement_rows(make_entry(1, []), [((1, 2), "sniff")], labels, labels > 1)
    assert [trust.judge(pd.DataFrame(rows, columns=trust.COLUMNS), bouts).at_chance for bouts in (1, 9)] == [1, 0]


def test_agreement_equals_figures_worked_out_by_hand():
    rows = []
    for number in range(5):
        labels, found = np.zeros((1, 330), np.int8), np.zeros((1, 330), bool)
        labels[:, :30], found[:, :10] = -1, True
        labels[:, 60 + 30 * number : 120 + 30 * number] = 1
        found[:, 90 + 30 * number : 105 + 30 * number] = found[:, 300:] = True
        rows += trust.agreement_rows(make_entry(number, []), [((1, 2), "sniff")], labels, found)
    figures = trust.judge(pd.DataFrame(rows, columns=trust.COLUMNS))
    assert (figures.time_ratio, figures.count_ratio, figures.bouts, figures.time_r) == (0.75, 2, 5, None)
    assert (figures.latency_bias_s, figures.latency_r) == pytest.approx((1, 1))
    assert (figures.f1, figures.chance_f1) == pytest.approx((30 / 105, 2 * 45 * 0.2 / 105))


def test_a_lab_gets_its_own_threshold_only_with_enough_bouts_and_never_an_action_it_did_not_show():
    labs = {"low": (regular(), 0.3, 0.1), "high": (regular(), 0.9, 0.7), "few": (regular()[:2], 0.9, 0.8)}
    entries = [make_entry(number, labs[lab][0], lab=lab) for number, lab in enumerate(labs)]
    probabilities = [noisy(entry, *labs[entry.video.lab][1:], noise=0.01) for entry in entries]
    found = stage_4([*entries, make_entry(9, [], lab="none")], [*probabilities, probabilities[0]])[0].submitted
    assert 0.1 < found.of("low")["sniff"].threshold <= 0.3 and 0.7 < found.of("high")["sniff"].threshold <= 0.9
    assert found.of("few") == found.of("never seen") == found.pooled and found.of("none") == {}


def test_one_labs_settings_leave_the_others_alone():
    entries = [make_entry(number, regular(), lab=lab) for number, lab in enumerate(["A", "St. B"])]
    probabilities = [noisy(entry) for entry in entries]
    (_, plain), (decoder, changed) = (stage_4(entries, probabilities, **own) for own in ({}, {"St. B.merge_gap_s": 9}))
    assert changed[0] == plain[0] and len(changed[1].reported) == len(changed[1].submitted) == 1
    assert make_settings(changes=vars(decoder.settings) | {"by_lab": [["St. B", "merge_gap_s", 9]]}) == decoder.settings
    assert make_settings("paper", {"smooth_s": "auto"}).smooth_s is None
    with pytest.raises(InputError, match="cannot be set for one lab"):
        make_settings(changes={"A.width": 8})


@given(arrays(np.float32, 40, elements=st.floats(0, 1, width=32)), arrays(np.int8, 40, elements=st.integers(0, 1)))
def test_trials_equal_decoding_with_each_choice(values, labels):
    grid = Grid(0, (0, 0.3), (0, 0.2, 0.5))
    trials = try_grid(values, labels, grid, 10)
    for level, gap, length in product((0, 37, 83), range(2), range(3)):
        threshold = Threshold(THRESHOLDS[level], 1, 0, grid.gaps_s[gap], grid.lengths_s[length])
        (found,) = decode(values[None], [threshold], np.zeros((1, 1), bool), 10, "argmax", np.ones((1, 40), bool))
        assert trials[:, level, gap, length].tolist() == [labels[found].sum(), found.sum(), len(runs(found))]


def test_only_the_roles_that_were_scored_are_learnt():
    whitelist = ["mouse1,mouse2,attack", "mouse1,mouse2,fight", "mouse1,mouse2,sniff", "mouse2,mouse1,sniff"]
    named = {"mouse1_role": "Resident", "mouse2_role": "intruder"}
    roles = learnt_roles([make_entry(1, [], whitelist, columns=named)], undirected=["fight"])
    data = TrainingData({}, [], [], [], [], roles={"A": roles, "": roles})
    model = Model(make_settings(), [], None, None, Declarations(), data)

    def agents(action, lab="A", **columns):
        video = Video(2, lab, "test", FPS, columns=columns)
        return [agent for agent in (1, 2, 3) if model.has_learnt_role(video, (agent, 4), action)]

    assert agents("attack") == agents("attack", "new lab") == agents("attack", mouse1_role="host") == [1]
    assert agents("attack", mouse1_role="intruder", mouse2_role="resident") == [2]
    assert agents("sniff") == agents("fight") == [1, 2, 3]


@pytest.mark.parametrize(("lab", "published"), [("JovialSwallow", 0.45), ("SparklingTapir", 0.67)])
def test_decoding_real_probabilities(shared, lab, published):
    """The published figures are of the paper's chain, with each action on its own."""
    fps = pd.read_csv(shared / "competition/train.csv", index_col="video_id").frames_per_second
    path, entries, probabilities = shared / f"probabilities/{lab}.parquet", [], []
    table = pd.read_parquet(path)
    assert video_ids([path]) == set(table.video_id)
    for video, own in table.groupby("video_id"):
        whitelist = [f"mouse{a},mouse{b},{action}" for a, b, action in own.groupby(TRACK[1:]).groups]
        bouts = [
            Bout(*b) for b in read_annotation(shared / f"competition/train_annotation/{lab}/{video}.parquet").values
        ]
        entry = make_entry(video, bouts, whitelist, lab, int(own.video_frame.max()) + 1, fps[video])
        entries.append(replace(entry, bouts=entry.scored_bouts()))
        rows = rows_of(entry.scored_actions())
        probabilities.append(np.nan_to_num(read_probabilities([path], video, rows, entry.pose.frames)))

    def score(preset):
        decoded = stage_4(entries, probabilities, preset, tie_break="none")[1]
        true, found = (
            pd.DataFrame([(i, *b) for i, one in enumerate(decoded) for b in getattr(one, kind)], columns=BOUT_COLUMNS)
            for kind in ("true", "submitted")
        )
        return score_table(frame_counts(true, found).assign(lab=lab)).f1.mean()

    papers = score("paper")
    assert papers == pytest.approx(published, abs=0.015) and score("fast") > papers - 0.005
