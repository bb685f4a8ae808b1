"""What is chosen from the data, what is held out, and what a network and its trees are shown."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from pipeline import TINY, egogat, newest, steps
from sklearn.ensemble import HistGradientBoostingClassifier

from lib.cli import main
from lib.config import make_settings
from lib.data.catalogue import Bout, Catalogue, Entry, PoseFacts
from lib.data.declarations import Declarations
from lib.data.recording import as_xy
from lib.data.spans import as_mask, runs
from lib.data.tracks import Tracks
from lib.data.video import Landmark, Video
from lib.evaluate.cross_validation import HeldOut, _tree_shares
from lib.io.submission import read_submission
from lib.io.tracking import write_annotation, write_tracking
from lib.pose.columns import FIXED_POINT
from lib.training import trees
from lib.training.augment import Augmenter, Exchanges
from lib.training.members import Targets
from lib.training.sampling import Batch, Sampler, StepStore
from lib.training.splits import Block, assign_blocks, assign_folds
from lib.training.targets import step_targets
from lib.work import plan
from lib.work.streams import Stream

CPU = torch.device("cpu")
PARTS = ["nose", "body_center", "tail_base", "tail_midpoint"]


def entry(number=0, lab="A", track=None, bouts=(), frames=40, animals=(1, 2), parts=PARTS, missing=0.0, **video):
    facts = PoseFacts(
        fingerprint=track or str(number),
        frames=frames,
        animals=list(animals),
        first_frames=[0] * len(animals),
        tracked=[[[0, frames]]] * len(animals),
        virtual=[],
        px_per_cm=10,
        body_length_cm=8,
        missing_share=missing,
        parts=parts,
    )
    video = Video(number, lab, "train", 30, whitelist=["mouse1,mouse2,sniff", "mouse1,mouse2,bite"], **video)
    return Entry(video, facts, bouts=[Bout(1, 2, *bout) for bout in bouts])


def chosen(*entries, **changes):
    catalogue = Catalogue(list(entries), Declarations(), [])
    return plan.fit_to_data(make_settings(changes=changes), catalogue)


def test_the_rate_follows_the_bouts_unless_it_is_set():
    brief, long = (entry(bouts=[("sniff", 1, stop)]) for stop in (7, 39))
    assert (chosen(brief)[0].rate, chosen(long)[0].rate, chosen(brief, rate=5)[0].rate) == (15, 7.5, 5)


def test_every_part_and_landmark_is_an_input_and_nothing_that_cannot_be_had():
    alone = entry(animals=[1], parts=[*PARTS, "paw_left"], landmarks=[Landmark("left cup", [[1, 2]])])
    inputs = chosen(alone)[1]
    assert {node for _, node in inputs.points} == {*PARTS, "paw_left", "paw_right"}
    assert not any("target" in name for name in inputs.stored)
    mirrored = dict(zip((column.name for column in inputs.columns), np.array(list(inputs.stored))[inputs.views[0][1]]))
    assert mirrored["distance.agent.nose.agent.paw_left"] == "distance.agent.nose.agent.paw_right"
    assert mirrored["landmark.agent.left cup.nose_distance"] == "landmark.agent.left cup.nose_distance"


@pytest.mark.parametrize(
    ("action", "mirrors"), [("turnLeft", False), ("circle CW", False), ("upright", True), ("explore_left", True)]
)
def test_a_study_with_a_sided_action_is_not_mirrored(action, mirrors):
    own = entry(bouts=[(action, 1, 9)], landmarks=[Landmark("left", [[1, 2]])])
    own = replace(own, video=replace(own.video, whitelist=[f"mouse1,mouse2,{action}"]))
    assert (chosen(own)[1].views[1] < 0).any() == mirrors


def test_an_action_scored_in_a_small_part_of_a_video_reaches_every_fold():
    own = entry(frames=18000, bouts=[("bite", 200, 300)], unwatched={"mouse1,mouse2,bite": [[1800, 18000]]})
    assert {block.fold for block in assign_blocks([own], 4) if block.start < 1800} == {0, 1, 2, 3}


def test_sightings_are_for_poor_tracking_unless_they_are_set():
    cases = [chosen(entry()), chosen(entry(missing=0.3)), chosen(entry(missing=0.3), sightings=False)]
    assert ["sightings" in inputs.picks for _, inputs in cases] == [False, True, False]


def test_a_full_cache_loses_the_parts_that_fewest_videos_track(monkeypatch):
    entries = [entry(i, frames=9000, parts=[*PARTS, "spine1", *["implant"] * (i == 0)]) for i in range(3)]
    sizes = []
    for limit in np.linspace(12e6, 6e6, 13):
        monkeypatch.setattr(plan, "CACHE_BYTES", limit)
        sizes.append({node for _, node in chosen(*entries)[1].points} - set(PARTS))
    assert list(dict.fromkeys(map(frozenset, sizes)))[:2] == [{"spine1", "implant"}, {"spine1"}]


@pytest.mark.parametrize("videos", [1, 3, 4, 9])
def test_every_frame_is_held_out_once_and_by_time_only_where_videos_are_few(videos):
    blocks = assign_blocks([entry(i, frames=3600, bouts=[("sniff", 0, 5)]) for i in range(videos)], 4)
    assert {block.fold for block in blocks} == {0, 1, 2, 3}
    for video in range(videos):
        edges = [edge for block in blocks if block.video == video for edge in (block.start, block.stop)]
        assert edges == ([0, 3600] if videos >= 4 else [0, 900, 900, 1800, 1800, 2700, 2700, 3600])


def test_copies_of_a_track_are_cut_alike():
    copies = [entry(0, track="same", frames=900, scored=[[0, 300]]), entry(1, track="same", frames=900)]
    first, second = ([block[1:] for block in assign_blocks(copies, 4) if block.video == i] for i in range(2))
    assert first == second and len(first) == 4


def test_a_held_out_block_and_a_second_on_each_side_are_not_learnt_from(tmp_path):
    np.save(tmp_path / "targets.npy", np.zeros((100, 1), np.int8))
    stream = Stream(entry(), (1, 2), tmp_path, tmp_path / "targets.npy")
    hidden = [Block(0, 90, 150, 0), Block(0, 240, 250, 0), Block(1, 0, 30, 0)]
    assert runs(Targets([stream], hidden, 10)[0][:, 0] < 0).tolist() == [[20, 60], [70, 93]]


def test_what_was_not_scored_is_not_a_negative():
    targets = step_targets(
        entry(bouts=[("sniff", 2, 9), ("mount", 0, 40)], scored=[[0, 18]]), (1, 2), ["mount", "sniff"], 10, 7.5
    )
    assert targets.T.tolist() == [[-1] * 10, [50, 100, 25, 0] + [-1] * 6]


def test_related_videos_share_a_fold_and_what_is_unique_is_learnt_from():
    entries = [entry(i, bouts=[("sniff", 0, 5)], subjects={"1": f"m{i // 2}"}) for i in range(16)]
    entries += [entry(16, "B", track="3"), entry(17, "B"), entry(18, "C"), entry(19, bouts=[("bite", 0, 5)])]
    fold = assign_folds(entries, 4)
    assert all(fold[i] == fold[i + 1] for i in range(0, 16, 2)) and fold[16] == fold[3]
    assert np.bincount([fold[i] for i in range(16)]).tolist() == [4] * 4
    assert fold[18] == fold[19] == -1 and fold == assign_folds(entries[::-1], 4)
    one_resident = [entry(i, subjects={"1": "m"}) for i in range(2)]
    assert sorted(assign_folds(one_resident, 4).values())[0] == 0 < max(assign_folds(one_resident, 4).values())


def sampler(targets, labs, **changes):
    features = [np.full((len(t), 1), i, np.int16) for i, t in enumerate(targets)]
    ids = np.array([[lab, 0, 0] for lab in labs])
    return Sampler(features, targets, ids, make_settings(changes={"window": 16} | changes), CPU)


def shares(sampler):
    torch.manual_seed(0)
    return np.bincount(sampler.draw(4000).features[:, 0, 0], minlength=3) / 4000


def test_sampling_favours_actions_and_small_labs_and_skips_the_unscored():
    quiet, busy, unscored = (np.full((400, 1), value, np.int8) for value in (0, 100, -1))
    np.testing.assert_allclose(
        shares(sampler([quiet, busy, unscored], [1, 1, 1], action_boost=5)), [1 / 6, 5 / 6, 0], atol=0.02
    )
    np.testing.assert_allclose(
        shares(sampler([quiet, quiet[:100]], [1, 2], lab_balance=0.5)), [2 / 3, 1 / 3, 0], atol=0.02
    )
    short = sampler([busy[:5]], [1]).draw(1)
    assert short.valid.sum() == 5 and (short.targets[0, 5:] == -1).all()


def test_rows_held_on_the_device_equal_those_read_from_files():
    arrays = [np.arange(n * 2, dtype=np.int16).reshape(n, 2) + n for n in (5, 9, 7)]
    index = torch.tensor([2, 0]), torch.tensor([[0, 6], [4, 1]])
    assert torch.equal(
        StepStore(arrays, CPU, resident=True).gather(*index), StepStore(arrays, CPU, resident=False).gather(*index)
    )


def augmented(pair, undirected=False, **facts):
    """200 windows of stored ones, in which only `agent.length` is 2."""
    torch.manual_seed(0)
    settings, inputs = chosen(entry(**facts), scale_jitter=0)
    rows = torch.full((200, 8, len(inputs.stored)), FIXED_POINT, dtype=torch.int16)
    rows[..., inputs.stored["agent.length"]] *= 2
    rows[..., [inputs.stored[f"{role}.center_unseen_for"] for role in ("agent", "target")]] = 0
    batch = Batch(
        rows, torch.full((200, 8, 2), 100).char(), torch.tensor([[1, 1, 2]] * 200), None, torch.zeros(200).long(), None
    )
    augmenter = Augmenter(settings, inputs, [Stream(entry(), pair, Path(), None)], [False, undirected], CPU)
    result = augmenter(batch, torch.float32)
    return result, pd.DataFrame(result.features[:, 0].numpy(), columns=[column.name for column in inputs.columns])


@pytest.mark.parametrize("undirected", [False, True])
def test_roles_swap_only_for_undirected_actions(undirected):
    result, rows = augmented((1, 2), undirected)
    swapped = torch.tensor(rows["target.length"] == 2)
    assert swapped.any() == undirected
    assert torch.equal(result.targets[:, 0, 0] == -1, swapped) and (result.targets[..., 1] == 100).all()
    assert set(result.ids[:, 0].tolist()) == {0, 1} and set(result.ids[~swapped, 1].tolist()) == {0, 1}


def test_the_second_animal_reads_the_first_ones_cache_with_roles_swapped():
    assert (augmented((2, 1))[1]["target.length"] == 2).all()


def test_actions_on_oneself_are_also_learnt_without_the_partner():
    rows = augmented((1, 1))[1]
    alone = rows["target.is_present"] == 0
    assert 0.3 < alone.mean() < 0.7 and not rows[alone].filter(regex="target|pair").any(axis=None)
    assert rows["agent.length"].all() and augmented((1, 2))[1]["target.is_present"].all()


def test_a_dropped_node_takes_all_its_features_with_it():
    lost = augmented((1, 2), missing=0.3)[1].filter(regex=r"agent\.tail_midpoint|midtail") == 0
    gone = lost.filter(like="present").squeeze()
    assert 0 < gone.mean() < 0.25 and lost[gone].all(axis=None)


def test_stored_trees_give_what_scikit_learn_gives(tmp_path):
    inputs, rng = chosen(entry())[1], np.random.default_rng(0)
    rows = rng.integers(-900, 900, (400, len(inputs.stored))).astype(np.int16)
    means = np.array([(3, 0, 0), (5, -2, 2), (8, 1, 6)])
    padded = pd.DataFrame(np.pad(rows, ((8, 8), (0, 0)), "edge"))
    table = np.float32([padded[c].rolling(last - first + 1).mean().shift(-last)[8:-8] for c, first, last in means]).T
    booster = HistGradientBoostingClassifier(max_iter=10).fit(table, table.sum(axis=1) > 200)
    trees.write_forests(tmp_path / "trees", {"sniff": trees._as_arrays(booster, means, 0.0)})
    found = trees.read_forests(tmp_path / "trees", inputs)["sniff"].probabilities(rows, inputs, 0)
    np.testing.assert_allclose(found, booster.predict_proba(table)[:, 1], atol=1e-4)


def test_the_trees_share_in_a_fold_is_chosen_by_the_other_folds():
    rng = np.random.default_rng(0)
    truth, folds = rng.integers(0, 2, 400), np.repeat([0, 1], 200)
    right, noise = 0.4 + 0.2 * truth, rng.random(400)
    by_step = np.array([[np.where(folds == 0, right, noise)], [np.where(folds == 0, noise, right)]])
    shares = _tree_shares("sniff", [HeldOut(None, ["sniff"], by_step, folds, 100 * truth[None])])
    assert shares[1] == 0 and shares[0] > 0.5


def test_one_short_recording_of_paws_and_objects_is_learnt_and_scored(tmp_path, monkeypatch, capsys):
    """A mouse with no tail base, whose left paw shakes now and then, and which passes two objects."""
    monkeypatch.chdir(tmp_path)
    time, actions = np.arange(3600) / 30, ["explore_a", "explore_b", "shake"]
    truths = {}
    for video, split, objects in ((1, "train", {"a": 300, "b": 100}), (2, "test", {"a": 120, "b": 280})):
        nose = 200 + 130 * np.sin(time * (0.5 + video / 10)) + 200j
        shakes = (np.sin(time * 1.3 + video) > 0.7) & (abs(nose.real - 200) < 50)
        paw = nose - 30 - 8j + 6 * shakes * np.sin(time * 30)
        points = np.column_stack([nose, nose - 44, paw, nose - 30 + 8j]).astype(np.complex64)
        tracks = Tracks(as_xy(points[:, None]), ["1"], ["snout", "body", "L_paw", "R_paw"])
        write_tracking(Path(f"data/{split}_tracking/Lab/{video}.parquet"), tracks)
        row = {"lab_id": "Lab", "video_id": video, "frames_per_second": 30, "pix_per_cm_approx": 10}
        row["behaviors_labeled"] = json.dumps([f"mouse1,self,{action}" for action in [*actions, "dig"]])
        pd.DataFrame([row]).to_csv(f"data/{split}.csv", index=False)
        marks = pd.DataFrame({"video_id": video, "name": list(objects), "x": objects.values(), "y": 200})
        marks.to_csv("data/landmarks.csv", index=False, mode="a", header=video == 1)
        truths[split] = dict(zip(actions, [*(abs(nose.real - x) < 22 for x in objects.values()), shakes]))
    bouts = [(1, 1, action, *span) for action, mask in truths["train"].items() for span in runs(mask)]
    columns = ["agent_id", "target_id", "action", "start_frame", "stop_frame"]
    write_annotation(Path("data/train_annotation/Lab/1.parquet"), pd.DataFrame(bouts, columns=columns))
    egogat("run", *TINY, "--folds", 2, "--set=trees=true", *steps(120))
    assert newest(Path("work"), "runs/*/run.json")["score"] > 0.8
    found = read_submission(Path("submission.csv"))
    for action, truth in truths["test"].items():
        predicted = as_mask(found[found.action == action][["start_frame", "stop_frame"]], len(time))
        assert 2 * (predicted & truth).sum() / (predicted.sum() + truth.sum()) > 0.7, action
    Path("data/landmarks.csv").unlink()
    assert main(["predict", "--model", "work/model", "--out", "without.csv"]) == 1
    assert "has no landmark 'a', 'b'" in capsys.readouterr().err
    egogat("export", "--model", "work/model", "--data", "data", "--out", "results")
    summary = pd.read_csv("results/summary.csv").query("video_id == 2 and behaviour == 'explore_a'")
    assert summary.total_s.isna().all() and summary.note.str.contains("no landmark").tolist() == [True]


def test_two_landmarks_exchange_their_features_and_their_behaviours_together():
    inputs = chosen(entry(animals=[1], landmarks=[Landmark(name, [[1, 2]]) for name in "abc"]))[1]
    features = torch.tensor([float(".a." in column.name) for column in inputs.columns]).expand(100, 4, -1)
    batch = Batch(features, torch.tensor([100, 0, 100]).char().expand(100, 4, -1), None, None, None, None)
    result = Exchanges(inputs, ["explore_a", "explore_b", "rear"], CPU)(batch)
    at_b = result.features[:, 0, [column.name for column in inputs.columns].index("landmark.agent.b.nose_distance")]
    assert {(b, *row) for b, row in zip(at_b.tolist(), result.targets[:, 0].tolist())} == {
        (0, 100, 0, 100),
        (1, 0, 100, -1),
    }
