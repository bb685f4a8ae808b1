"""`import` never gives a recording another one's labels, a false animal or a fixed point for a body part."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from lab_samples import (
    BOUTS,
    PARTS,
    SNIFF,
    Lab,
    boris,
    boris_project,
    dlc_frame,
    unlabelled,
    walk,
    write_analysis,
    write_workbook,
)

from lib.data.labels import Event, Labels
from lib.data.tracks import Tracks
from lib.errors import InputError
from lib.io.bento import write_bento
from lib.io.boris import write_boris, write_boris_project
from lib.io.dataset import read_dataset
from lib.pose.quality import fixed_parts
from lib.stages import check, import_files

SNIFFED = [(1, 2, "sniff", 30, 60)]
IN_TURN = {"source": "player #1:a/part1.mp4;a/part2.mp4", "duration": "10.0;10.0"}
OLD_IN_TURN = boris([SNIFF], source="part1.mp4", duration=20)
OLD_IN_TURN += boris([("resident", "sniff", 14, 15)], source="part2.mp4", duration=20, header=False)
OBJECTS = "name,x,y,radius\nnovel,100,120,15\nfamiliar,400,120,\n"


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path / "lab")


def travelling(points):
    return points + np.arange(len(points))[:, None, None, None] * [1, 0, 0]


def with_fixed_point(points):
    fixed = np.random.default_rng(0).normal([900, 50, 0.9], [0.5, 0.5, 0], (*points.shape[:2], 1, 3))
    return np.concatenate([points, fixed], axis=2)


def problems(path, capsys):
    capsys.readouterr()
    check.run(path, as_json=True)
    return " ".join(json.loads(capsys.readouterr().out)["problems"])


@pytest.mark.parametrize(
    ("labels", "cells", "cause"),
    [
        (boris([SNIFF], "rat1_12"), {"name": "rat11_2"}, "no observations"),
        (boris([SNIFF], "cage2"), {}, "no observations"),
        (boris([SNIFF], "cage1_2"), {}, "no observations"),
        ("recording,subject,behaviour,start_s,stop_s\ncage1.2,resident,sniff,1,2\ncage3,,sniff,1,2", {}, "`no events`"),
        (boris([SNIFF], "tape", duration=20), {"observation": "obs tape"}, "has another name and lasts 10.0 s"),
        (boris([SNIFF], **IN_TURN), {}, "not the 20 s of all of them"),
        (boris([SNIFF], source="a/cage1.mp4;b/cage1.mp4", duration="10;10"), {}, "several videos"),
        (OLD_IN_TURN, {"video": "part2.mp4", "scored_stop_s": 10}, "does not say how long each is"),
        (boris([SNIFF]), {"scored_stop_s": "00:05:00"}, "scored_stop_s is 300 s, but cage1.csv lasts 10.0 s"),
        (boris([SNIFF]), {"labels": "no events"}, "list what was looked for"),
        (boris_project([]), {}, "holds no bouts"),
    ],
    ids=range(11),
)
def test_labels_that_may_be_of_another_video_are_refused(lab, labels, cells, cause):
    lab.write("labels.csv", labels)
    with pytest.raises(InputError, match=cause):
        lab.run(cells)


def test_labels_serve_one_recording_only(lab):
    lab.write("labels.csv", BOUTS)
    with pytest.raises(InputError, match=r"line 3: cage2.csv would get the same bouts as cage1.csv"):
        lab.run({}, {"pose": "cage2.csv"})


def test_videos_joined_before_tracking_keep_all_bouts(lab):
    lab.pose("cage1.csv", walk(600))
    lab.write("labels.csv", boris([SNIFF, ("resident", "sniff", 14, 15)], **IN_TURN))
    assert lab.bouts(lab.run({"observation": "obs cage1"})[0]) == [*SNIFFED, (1, 2, "sniff", 420, 450)]


def test_a_projects_interval_is_shared_out_among_its_videos(lab):
    files = ["cage1.mp4", "cage2.mp4"]
    played = {"file": {"1": files}, "media": {"length": dict.fromkeys(files, 10)}, "observation time interval": [2, 16]}
    lab.write("labels.csv", boris_project([(9, "resident", "sniff"), (12, "resident", "sniff")], **played))
    first, second = lab.run({}, {"pose": "cage2.csv"})
    assert (first.scored, second.scored, lab.bouts(second)) == ([[60, 300]], [[0, 180]], [(1, 2, "sniff", 0, 60)])


@pytest.mark.parametrize(
    "suffix", ["_superanimal_quadruped_hrnet", "_heatmap_tracker_v2", ".mp4.250101_0930.predictions", "_filtered"]
)
def test_any_trackers_suffix_is_seen_through(lab, suffix):
    lab.write(f"cage1{suffix}.csv", dlc_frame(walk()).to_csv().replace("DLC", "heatmap_tracker"))
    lab.write("labels.csv", boris([("resident", "rear", 1, 2)], "cage11") + boris([SNIFF], "Cage 1", header=False))
    assert lab.bouts(lab.run({"pose": f"cage1{suffix}.csv"})[0]) == SNIFFED


def test_a_fault_counts_only_in_events_that_are_used(lab, capsys):
    def unpaired(name, behaviour, start):
        return boris([("resident", behaviour, start, 99)], name, header=False).replace(",99,", ",UNPAIRED,")

    others = unpaired("cage9", "sniff", 1) + unpaired("cage1", "none", 1) + unpaired("cage1", "attack", 8)
    lab.write("labels.csv", boris([SNIFF]) + others + boris([SNIFF], "cage2", header=False))
    assert lab.bouts(lab.run({"behaviours": "sniff"})[0]) == lab.bouts(lab.run({"scored_stop_s": 7})[0]) == SNIFFED
    with pytest.raises(InputError, match="line 5: attack has a START with no STOP"):
        lab.run()
    assert problems(lab.folder / "labels.csv", capsys).count("no STOP") == 3


def test_a_recording_without_events_and_an_animal_without_bouts_were_scored(lab):
    lab.pose("cage3.csv", walk(seed=3))
    lab.write("labels.csv", boris([SNIFF]) + boris([("intruder", "sniff", 1, 2)], "cage2", header=False))
    videos = lab.run({}, {"pose": "cage2.csv"}, {"pose": "cage3.csv", "labels": "No events", "behaviours": "sniff"})
    assert [video.scored_actions() for video in videos] == [{(1, 2): ["sniff"], (2, 1): ["sniff"]}] * 3
    assert (videos[2].split, lab.bouts(videos[2])) == ("train", [])


def test_pose_whose_first_rows_were_deleted_is_refused(lab):
    lab.write("cage1.csv", dlc_frame(walk()).set_axis(range(90, 390)).to_csv())
    with pytest.raises(InputError, match=r"starts at frame 90, and its 300 rows match the 10 s.*1 of 1 bouts"):
        lab.run()


def test_false_tracks_are_named_and_left_out(lab, capsys):
    points = walk(animals=4)[:, [0, 1, 1, 0, 2, 3, 3]]
    points[150:, 1] = points[:150, 2] = points[np.arange(300) % 20 > 0, 4] = points[:, 6] = np.nan
    points[:, 5, :, 2] = 0.1
    write_analysis(lab.folder / "cage2.h5", points, ("a", "b", "b", "copy", "stray", "ghost", "empty"))
    (video,) = lab.run(unlabelled("cage2.h5"))
    tracks, said = lab.tracks(video), capsys.readouterr().err
    np.testing.assert_allclose(tracks.xy[:, :, tracks.parts.index("nose")], walk(animals=4)[:, :2, 0, :2], rtol=1e-6)
    for text in (said, problems(lab.folder / "cage2.h5", capsys)):
        causes = ("2 tracks are called 'b'", "repeats the points of 'a'", "15 scattered", "uncertain", "holds no point")
        assert [cause for cause in causes if cause not in text] == []


def test_two_animals_of_one_name_are_refused(lab):
    write_analysis(lab.folder / "cage2.h5", walk(), ("mouse", "mouse"))
    with pytest.raises(InputError, match="in different places at the same time"):
        lab.run(unlabelled("cage2.h5"))


def test_swaps_and_an_impossible_scale_are_told(lab, capsys):
    points = walk()
    points[1::10] = points[1::10, ::-1].copy()
    lab.pose("cage1.csv", points)
    lab.run({"px_per_cm": 1})
    for text in (capsys.readouterr().err, problems(lab.out, capsys)):
        assert "identities are not tracked (60 swaps in 10 s)" in text and "80 cm long" in text


def test_a_fixed_point_is_a_landmark_even_where_the_mouse_rests(lab):
    resting = walk(animals=1)[:1] + np.random.default_rng(1).normal(0, [0.5, 0.5, 0], (300, 1, 4, 3))
    for name, points in (("cage1.csv", resting), ("cage2.csv", travelling(walk(animals=1)))):
        lab.pose(name, with_fixed_point(points), animals=None, parts=(*PARTS, "center"))
    for video in lab.run(unlabelled("cage1.csv"), unlabelled()):
        assert lab.tracks(video).parts == ["ear_left", "ear_right", "nose", "tail_base"]
        (landmark,) = video.landmarks
        assert (landmark.name, landmark.points[0]) == ("center", pytest.approx([900, 50], abs=0.2))


def test_a_fixed_head_and_a_hidden_part_are_no_landmarks():
    body = np.array([[0, 0], [10, 8], [10, -8], [20, 15], [20, -15], [60, 18], [60, -18]], np.float32)
    running = np.tile(body, (300, 1, 1, 1))
    running[:, :, 3:, 0] += 12 * np.sin(np.arange(300)[:, None, None] + np.arange(4))
    assert fixed_parts(Tracks(running, [""], list("abcdefg"))) == []
    hidden = with_fixed_point(travelling(walk(animals=1)))
    assert fixed_parts(Tracks(hidden[..., :2], [""], list("abcde"), hidden[..., 2])) == [4]
    hidden[:, :, 4, 2] = 0.1
    assert fixed_parts(Tracks(hidden[..., :2], [""], list("abcde"), hidden[..., 2])) == []


def test_a_bout_keeps_its_landmark(lab):
    for seed in (1, 2, 3, 4):
        lab.pose(f"cage{seed}.csv", walk(animals=1, seed=seed), animals=None)
    lab.write("dataset.toml", 'self = ["explore"]')
    lab.write("objects.csv", OBJECTS)
    lab.write("landmarks.csv", "recording,name,x,y\ncage3,familiar,5,6\nCage 4,novel,7,8\n")
    lab.write("labels.csv", boris([("", "explore", 1, 2, "Novel"), ("", "explore", 3, 4, "familiar")]))
    lab.write("second.csv", "behaviour,target,start_s,stop_s\nexplore,familiar,1,2\n")
    lab.write("third.csv", boris_project([(1, "", "explore", "familiar"), (2, "", "explore", "familiar")], "cage3"))
    second = {"pose": "cage2.csv", "labels": "second.csv", "landmarks": "objects.csv", "behaviours": "explore"}
    third = {"pose": "cage3.csv", "labels": "third.csv"}
    videos = lab.run({"landmarks": "objects.csv"}, second, third, unlabelled("cage4.csv"))
    assert lab.bouts(videos[0]) == [(1, 1, "explore_novel", 30, 60), (1, 1, "explore_familiar", 90, 120)]
    both = ["explore_familiar", "explore_novel"]
    assert [video.scored_actions()[1, 1] for video in videos] == [both, both, both[:1], both[1:]]
    assert [(one.name, one.points, one.radius) for one in videos[0].landmarks[1:]] == [("novel", [[100, 120]], 15)]
    assert read_dataset(lab.out).declarations.self == both


def test_recordings_of_one_name_are_told_apart_by_their_folders(lab, capsys):
    days = (1, 2, 3)
    for day in days:
        lab.pose(f"day{day}/cage1.csv", walk(seed=day))
    bouts = "".join(f"day{day}/cage1,resident,sniff,{day},9\n" for day in days)
    lab.write("labels.csv", "recording,subject,behaviour,start_s,stop_s\n" + bouts)
    lab.write("cups.csv", "recording,name,x,y\n" + "".join(f"day{day}/cage1,cup,{day},5\n" for day in (*days, 4)))
    videos = lab.run(*({"pose": f"day{day}/cage1.csv", "landmarks": "cups.csv"} for day in days))
    assert [video.landmarks[0].points for video in videos] == [[[day, 5]] for day in days]
    assert [lab.bouts(video) for video in videos] == [[(1, 2, "sniff", 30 * day, 270)] for day in days]
    assert "is called day4/cage1" in capsys.readouterr().err


def test_targets_without_a_place_do_not_merge(lab, capsys):
    lab.pose("cage1.csv", walk(animals=1), animals=None)
    lab.write("labels.csv", "behaviour,target,start_s,stop_s\nexplore,cup,1,2\nexplore,ball,3,4\n")
    assert [bout[2] for bout in lab.bouts(lab.run()[0])] == ["explore_cup", "explore_ball"]
    lab.write("labels.csv", boris([("", "rear", 1, 2, "wall"), ("", "rear", 3, 4, "free")]))
    lab.run()
    assert "whatever its modifier (free, wall)" in capsys.readouterr().err
    lab.write("dataset.toml", 'self = ["rear_wall", "rear_free"]')
    assert [bout[2] for bout in lab.bouts(lab.run()[0])] == ["rear_wall", "rear_free"]


@pytest.mark.parametrize("by_model", [True, False])
def test_what_a_model_wrote_stays_marked(lab, by_model):
    bouts = [Event("sniff", 30, 60, "resident", "intruder")]
    labels = Labels.of_frames("cage1", bouts, 30, 300, made_by_model=by_model)
    write_bento(lab.folder / "matlab", labels)
    write_bento(lab.folder / "python", labels, for_python=True)
    write_boris(lab.folder / "events", [labels])
    write_boris_project(lab.folder / "project", [labels])
    row = {"recording": "cage1", "animal": "resident", "behaviour": "sniff", "start_frame": 30, "stop_frame": 60}
    rows = [row | {"source": "held-out" if by_model else "labels"}, row | {"behaviour": "rule_close", "source": "rule"}]
    lab.write("bouts", pd.DataFrame(rows).to_csv(index=False))
    for name in ("matlab", "python", "events", "project", "bouts"):
        (video,) = lab.run({"labels": name})
        assert (video.is_model_labelled, lab.bouts(video)) == (by_model, SNIFFED), name


def test_a_workbook_lists_recordings_whose_videos_move_with_the_project(lab, tmp_path):
    lab.write("videos/first.avi", "frames")
    table = "pose,fps,px_per_cm,labels,video,mouse1_id\ncage1.csv,30,10,labels.csv,videos\\first.avi,41\n"
    write_workbook(lab.folder / "table.xlsx", notes="scored in May", recordings=table)
    import_files.run(lab.folder / "table.xlsx", lab.out)
    moved = shutil.move(lab.folder, tmp_path / "moved") / "out"
    (video,) = read_dataset(moved).videos
    assert (video.columns["video"], video.columns["mouse1_id"]) == ("../videos/first.avi", "41")
    assert (moved / video.columns["video"]).is_file()
