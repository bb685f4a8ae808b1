import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lib.errors import InputError
from lib.io.dataset import annotation_path, read_dataset, tracking_path
from lib.io.tracking import BOUT_COLUMNS, read_annotation, read_tracking, write_annotation
from lib.simulate.body import PARTS_CM, POSTURE, move, render
from lib.simulate.labs import DEFAULT_LABS, Lab, video_row
from lib.simulate.like import plan_tracks, read_rows
from lib.simulate.repertoire import ACTS, CORE_ACTIONS, assign_motions, random_bouts
from lib.simulate.video import Scene, simulate_video
from lib.stages.simulate import run, write_labs

PARTS = ("nose", "body_center", "tail_base")
BODY_CM = 8.0
SMALL = {"videos": 2, "seconds": 10.0}


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module", params=[10, 30, 120])
def measures(request):
    """For each action, the medians of what an observer would measure."""
    fps = request.param
    xy, bouts = simulate_video(Scene(PARTS, fps=fps, px_per_cm=1), 400 * fps, np.random.default_rng(0))
    nose, centre, tail = np.moveaxis(xy[..., 0] + 1j * xy[..., 1], 2, 0)
    speed = np.abs(np.roll(centre, -fps // 5, axis=0) - centre) * 5
    tables = []
    for agent, target, action, start, stop in bouts:
        body, offset = (nose - tail)[start:stop], (centre[:, target] - centre[:, agent])[start:stop]
        columns = {
            "distance": np.abs(offset),
            "closed": np.abs(offset[0]) - np.abs(offset[-1]),
            "speed": speed[start:stop, agent],
            "length": np.abs(body[:, agent]),
            "facing": np.cos(np.angle(offset * body[:, agent].conj())),
            "aligned": np.cos(np.angle(body[:, target] * body[:, agent].conj())),
            "lost": np.isnan(xy[start:stop, agent]).mean(),
        }
        tables.append(pd.DataFrame(columns).assign(action=action))
    return pd.concat(tables).groupby("action").median()


def test_each_action_shows_in_the_pose(measures):
    approach, sniff, chase, attack, mount, rear = (measures.loc[action] for action in CORE_ACTIONS)
    assert approach.closed > 4 and approach.facing > 0.9
    assert 5 < sniff.distance < BODY_CM and sniff.facing > 0.9 and sniff.speed < 5
    assert chase.distance < BODY_CM and chase.speed > 20 and chase.facing > 0.7 and chase.aligned > 0.5
    assert attack.distance < 5 and attack.speed > 10 and attack.lost > 2 * sniff.lost
    assert mount.distance < 4 and mount.aligned > 0.9 and mount.speed < 5
    assert rear.length < 0.65 * BODY_CM and rear.speed < 2


def test_idle_mice_move_smoothly_inside_the_arena_and_not_through_each_other():
    centre = move(*assign_motions([], 4, 9000, 30), 30, (40, 30), np.random.default_rng(0))["centre"]
    assert np.abs(centre.real).max() < 20 and np.abs(centre.imag).max() < 15
    assert np.ptp(centre.real, axis=0).min() > 20
    assert np.abs(np.diff(centre, axis=0)).max() < 1.5
    first, second = np.triu_indices(4, 1)
    assert np.abs(centre[:, first] - centre[:, second]).min() > 2.5


def test_a_straight_body_is_the_template_turned_and_moved_and_a_bent_one_curls():
    postures = np.array([[(3 - 2j, 1j, 1, 0, 0), (0, 1, 1, 0.1, 0)]], POSTURE)
    straight, bent = render(postures, list(PARTS_CM), np.array([1.1, 1.0]), (50, 50))[0]
    expected = 3 - 2j + 1.1j * np.array([complex(*place) for place in PARTS_CM.values()])
    np.testing.assert_allclose(straight, np.c_[expected.real, expected.imag], atol=1e-5)
    aside = dict(zip(PARTS_CM, bent[:, 1]))
    assert aside["body_center"] == 0 and aside["tail_tip"] > aside["tail_base"] > 0.5 and aside["nose"] > 0.5


@given(st.integers(1, 4), st.integers(1, 3000), st.sampled_from([1, 10, 29.97, 120]), st.integers(0, 99))
def test_any_shape_of_video_has_sound_bouts_and_points(mice, frames, fps, seed):
    xy, bouts = simulate_video(Scene(PARTS, mice, fps), frames, np.random.default_rng(seed), [*ACTS, "novel"])
    assert xy.shape == (frames, mice, 3, 2) and xy.dtype == np.float32 and not np.isinf(xy).any()
    assert frames < 100 or np.isnan(xy).mean() < 0.25
    busy = np.zeros((frames, mice), int)
    for bout in bouts:
        assert 0 <= bout.start < bout.stop <= frames
        busy[bout.start : bout.stop, list({bout.agent, bout.target})] += 1
    assert busy.max() <= 1


def test_every_mouse_takes_every_role():
    bouts = random_bouts(CORE_ACTIONS, 3, 30_000, 30, np.random.default_rng(0))
    assert len({bout[:3] for bout in bouts}) == 6 * 5 + 3


def test_default_data_set_matches_its_rows(tmp_path):
    run(tmp_path, videos=4, seconds=30)
    videos, labs = read_dataset(tmp_path).videos, {lab.name: lab for lab in DEFAULT_LABS}
    assert [video.split for video in videos] == ["train"] * 12 + ["test"] * 3
    for video in videos:
        lab, tracks = labs[video.lab], read_tracking(tracking_path(tmp_path, video))
        assert tracks.xy.shape == (30 * video.fps, lab.mice, len(lab.parts), 2) and set(tracks.parts) == set(lab.parts)
        ears = tracks.xy[:, :, tracks.parts.index("ear_left")] - tracks.xy[:, :, tracks.parts.index("ear_right")]
        assert np.nanmedian(np.linalg.norm(ears, axis=-1)) / video.px_per_cm == pytest.approx(1.8, rel=0.12)
        assert annotation_path(tmp_path, video).exists() == (video.split == "train")
        if video.split == "train":
            bouts = read_annotation(annotation_path(tmp_path, video))
            assert len(bouts) and all(row[2] in video.scored_actions()[row[:2]] for row in bouts.itertuples(False))


def test_a_video_too_short_for_a_bout_has_an_empty_annotation(tmp_path):
    write_labs(tmp_path, [Lab("Alone", PARTS, mice=1, videos=1, seconds=0.2)])
    video = read_dataset(tmp_path).videos[0]
    assert video.whitelist == ["mouse1,self,rear"] and read_annotation(annotation_path(tmp_path, video)).empty


def test_the_seed_decides_the_files_and_a_rerun_replaces_them(tmp_path):
    run(tmp_path, **SMALL)
    first, date = contents(tmp_path), (tmp_path / "train.csv").stat().st_mtime_ns
    run(tmp_path, **SMALL)
    assert contents(tmp_path) == first and (tmp_path / "train.csv").stat().st_mtime_ns == date
    for seed in (0, 1):
        run(tmp_path, labs=["SimBirch"], seed=seed, **SMALL)
        tracks = {name: data for name, data in contents(tmp_path).items() if "tracking" in name.parts[0]}
        assert [data == first[name] for name, data in tracks.items()] == [seed == 0] * 3


def test_other_files_stay_and_do_not_block_a_rerun(tmp_path):
    (tmp_path / "README.md").write_text("mine", encoding="utf-8")
    run(tmp_path, **SMALL)
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "submission.csv").write_text("mine", encoding="utf-8")
    run(tmp_path, seed=1, **SMALL)
    assert contents(tmp_path)[Path("README.md")] == contents(tmp_path)[Path("work/submission.csv")] == b"mine"


def test_another_data_set_is_never_replaced(tmp_path):
    (tmp_path / "train.csv").write_text("mine", encoding="utf-8")
    with pytest.raises(InputError, match="did not write"):
        run(tmp_path, **SMALL)
    assert contents(tmp_path) == {Path("train.csv"): b"mine"}


@pytest.mark.parametrize(
    ("bad", "message"), [({"labs": ["Oak"]}, "SimAlder"), ({"videos": 0}, "at least one"), ({"seconds": 1e12}, "up to")]
)
def test_bad_arguments_write_nothing(tmp_path, bad, message):
    with pytest.raises(InputError, match=message):
        run(tmp_path / "out", **bad)
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def like(tmp_path_factory):
    """Rows and labels without tracking. A video's id is its place in the list."""
    root, usual = tmp_path_factory.mktemp("like"), Lab("Usual", PARTS, seconds=20)
    slow = replace(usual, name="Slow", fps=25)
    videos = [
        (usual, [(1, 2, "mount", 100, 200), (2, 2, "rear", 400, 500), (1, 2, "sniff", 30, 30)]),
        (usual, [(1, 2, "novel", 105, 200), (2, 2, "rear", 400, 490)]),  # 1: a second annotator of video 0
        (usual, [(2, 1, "chase", 250, 350)]),  # 2: only filmed alike
        (replace(usual, fps=25), [(1, 2, "sniff", 400, 498)]),  # 3: on the wrong clock
        (slow, [(1, 2, "sniff", 150, 200), (1, 2, "sniff", 550, 600)]),  # 4: starts late
        (replace(slow, seconds=10), [(1, 2, "sniff", 0, 33_000)]),  # 5: with a wrong duration
        *[(replace(usual, name="Unlabelled", mice=3, actions=()), [])] * 9,
    ]
    rows = pd.DataFrame([video_row(lab, 0) | {"video_id": number} for number, (lab, _) in enumerate(videos)])
    rows[:-1].to_csv(root / "train.csv", index=False)
    rows[-1:].to_csv(root / "test.csv", index=False)
    for number, (lab, bouts) in enumerate(videos[:6]):
        path = root / "train_annotation" / lab.name / f"{number}.parquet"
        write_annotation(path, pd.DataFrame(bouts, columns=BOUT_COLUMNS))
    return root


@pytest.fixture(scope="module")
def rehearsal(like, tmp_path_factory):
    out = tmp_path_factory.mktemp("rehearsal")
    run(out, like)
    return out, [tracking_path(out, video) for video in read_dataset(out).videos]


def test_like_copies_rows_and_labels_and_acts_them_out(like, rehearsal):
    out, paths = rehearsal
    assert contents(like).items() <= contents(out).items()
    tracks = read_tracking(paths[0])
    nose, centre, tail = (tracks.xy[:, :, tracks.parts.index(part)] / 12 for part in PARTS)
    assert np.nanmedian(np.linalg.norm(centre[100:200, 0] - centre[100:200, 1], axis=-1)) < 4
    rearing, standing = np.nanmedian(np.linalg.norm(nose - tail, axis=-1)[400:500], axis=0)[::-1]
    assert rearing < 0.7 * standing
    assert read_tracking(paths[-1]).xy.shape == (600, 3, 3, 2)


def test_like_sets_the_traps(rehearsal):
    paths = rehearsal[1]
    tables = [pd.read_parquet(path) for path in paths]
    spans = [(table.video_frame.min(), table.video_frame.max() + 1) for table in tables[:6]]
    assert spans == [(0, 600), (0, 600), (0, 600), (0, 417), (100, 600), (0, 33_000)]
    assert [tables[4].video_frame.dtype, tables[5].video_frame.dtype] == [np.int16, np.int32]
    assert paths[0].read_bytes() == paths[1].read_bytes() and len({path.read_bytes() for path in paths}) == 14
    assert {(table.x.isna().any(), len(table) == 600 * 9) for table in tables[6:]} == {(True, True), (False, False)}


def test_like_writes_only_the_chosen_labs(like, rehearsal, tmp_path):
    run(tmp_path, like, labs=["Slow"])
    videos = read_dataset(tmp_path).videos
    assert [video.id for video in videos] == [4, 5] and len(list(tmp_path.rglob("*.parquet"))) == 4
    assert tracking_path(tmp_path, videos[0]).read_bytes() == rehearsal[1][4].read_bytes()
    with pytest.raises(InputError, match="no lab is called Oak"):
        run(tmp_path, like, labs=["Oak"])


@pytest.mark.parametrize("cell", [{"body_parts_tracked": json.dumps(["wing"])}, {"video_duration_sec": ""}])
def test_like_names_a_row_that_it_cannot_simulate(tmp_path, cell):
    pd.DataFrame([video_row(DEFAULT_LABS[0], 0) | cell]).to_csv(tmp_path / "train.csv", index=False)
    with pytest.raises(InputError, match=f"line 2: {next(iter(cell))}"):
        run(tmp_path / "out", tmp_path)


def test_of_the_real_videos_only_those_on_the_wrong_clock_end_before_their_labels(shared):
    takes = plan_tracks(read_rows(shared / "competition"))
    labelled = [(take, row, bout) for take in takes for row in take.rows for bout in row.bouts]
    uncovered = {row.video.id for take, row, bout in labelled if bout.start < take.first or bout.stop > take.stop}
    assert uncovered == {143861384, 878123481, 1212811043, 1596473327}
    assert {row.video.lab[:7] for take in takes for row in take.rows[1:]} == {"CalMS21"}
    assert {bout.action for _, _, bout in labelled} == ACTS.keys()
