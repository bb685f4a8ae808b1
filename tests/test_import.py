import shutil
from pathlib import Path

import numpy as np
import pytest
from lab_samples import BENTO, BOUTS, CALTECH, PARTS, SNIFF, Lab, boris, sleap_csv, unlabelled, walk

from lib.errors import InputError
from lib.io.dataset import read_dataset, tracking_path


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path / "Käfige")


def test_kinds_give_agents_and_targets_and_overlaps_stay(lab):
    both = [(name, "huddle, close", start, start + 1) for name, start in (("intruder", 5), ("resident", 5.5))]
    others = [("Intruder", "Attack", 3, 4), ("resident", "rear", 1.5, 2.5), ("", "none", 0, 1), ("", "rear", 7, 7)]
    lab.write("labels.csv", boris([SNIFF, *both, *others]))
    (video,) = lab.run()
    expected = [(1, 2, "sniff", 30, 60), (1, 1, "rear", 45, 75), (2, 1, "attack", 90, 120)]
    assert lab.bouts(video) == [*expected, (1, 2, "huddle, close", 150, 195)]
    assert video.scored_actions() == {
        (1, 1): ["rear"],
        (1, 2): ["attack", "huddle, close", "sniff"],
        (2, 1): ["attack", "sniff"],
        (2, 2): ["rear"],
    }


def test_what_was_not_scored_is_not_whitelisted(lab):
    (video,) = lab.run({"scored_start_s": 1.5, "scored_stop_s": "0:08"})
    assert (video.whitelist, video.scored) == (["mouse1,mouse2,sniff"], [[45, 240]])
    assert lab.bouts(video) == [(1, 2, "sniff", 45, 60)]
    (video,) = lab.run({"behaviours": "sniff; rear", "scored_animals": "resident;intruder"})
    assert (len(video.whitelist), video.scored) == (4, [])


def test_an_absent_behaviour_is_scored_only_within_one_ethogram(lab):
    lab.pose("cage3.csv", walk(seed=3))
    second = boris([SNIFF, ("resident", "attack", 3, 4)], "cage2", header=False)
    lab.write("labels.csv", boris([SNIFF]) + second + boris([("resident", "rear", 1, 2)], "cage3", header=False))
    videos = lab.run({}, {"pose": "cage2.csv"}, {"pose": "cage3.csv"})
    pair = {(1, 2): ["attack", "sniff"]}
    assert [video.scored_actions() for video in videos] == [pair, pair, {(1, 1): ["rear"]}]


def test_columns_roles_and_window_survive(lab):
    lab.write("labels.csv", boris([("B6", "sniff", 3, 4)]))
    roles = {"mouse1_track": "intruder", "mouse1_role": "=guest", "mouse1_subject": "B6", "mouse2_id": "007"}
    extra = {"group": "KO", "Dose (mg)": "1,5", "video_id": "v1", "window_start_s": 2, "lab": "../Müller: A"}
    train, test = lab.run(roles | extra, unlabelled())
    kept = {"mouse1_name": "=guest", "mouse2_name": "resident", "group": "KO", "Dose (mg)": "1,5", "name": "cage1"}
    kept |= {"mouse1_track": "intruder", "mouse1_subject": "B6", "mouse1_role": "=guest"}
    assert train.columns == kept | {"mouse2_id": "007", "table_video_id": "v1", "lab": "../Müller: A"}
    assert (train.window, train.part_sources["ear_left"]) == ([60, None], "L_ear")
    assert lab.bouts(train) == [(1, 2, "sniff", 90, 120)]
    assert tracking_path(lab.out, train).resolve().parents[1] == lab.out.resolve() / "train_tracking"
    tracks = lab.tracks(train)
    np.testing.assert_allclose(tracks.xy[:, 0, tracks.parts.index("nose")], walk()[:, 1, 0, :2], rtol=1e-6)
    assert (test.split, len(test.whitelist)) == ("test", 7)


def test_ids_do_not_depend_on_order_place_or_labels(lab, tmp_path):
    lab.pose("day2/cage1DLC_resnet50_pairsMay1shuffle1_100.csv", walk(seed=2))
    later = unlabelled("day2\\cage1DLC_resnet50_pairsMay1shuffle1_100.csv")
    first = {video.columns["name"]: video.id for video in lab.run({}, later)}
    lab.folder = Path(shutil.move(lab.folder, tmp_path / "moved"))
    second = {video.columns["name"]: video.id for video in lab.run(unlabelled(), later, unlabelled("cage1.csv"))}
    assert list(first) == ["cage1", "day2/cage1"]
    assert first.items() < second.items()


def test_time_offset_and_videos_played_in_turn(lab):
    played = {"source": "player #1:a/cage1.mp4;a/cage2.mp4", "fps": "30.0;30.0", "duration": "10.0;10.0"}
    lab.write("labels.csv", boris([("resident", "sniff", 109, 112)], offset=100, **played))
    first, second = lab.run({}, {"pose": "cage2.csv"})
    assert (lab.bouts(first), lab.bouts(second)) == ([(1, 2, "sniff", 270, 300)], [(1, 2, "sniff", 0, 60)])


def test_streams_are_animals_or_nobody(lab):
    lab.write("labels.csv", CALTECH)
    (video,) = lab.run({"mouse1_subject": "S1", "mouse2_subject": "S2"})
    assert (lab.bouts(video), video.scored) == ([(1, 2, "sniff", 30, 60), (2, 1, "attack", 44, 90)], [[0, 240]])
    lab.write("labels.csv", BENTO)
    (video,) = lab.run({"actor": "intruder"})
    assert video.scored_actions() == {(2, 1): ["attack", "sniff"]}


def test_the_channel_of_an_untracked_animal_is_not_given_to_the_tracked_one(lab):
    lab.write("dataset.toml", 'self = ["sniff", "attack"]')
    lab.pose("cage1.csv", walk(animals=1), animals=["resident"])
    lab.write("labels.csv", BENTO)
    assert len(lab.bouts(lab.run()[0])) == 3
    lab.write("labels.csv", BENTO.replace("Ch1", "resident").replace("Ch2", "intruder"))
    with pytest.raises(InputError, match="whose intruder is"):
        lab.run()


def test_na_from_r_is_an_empty_cell(lab):
    blanks = ("name", "observation", "behaviours", "actor", "video", "mouse1_track", "mouse1_role", "mouse3_id")
    (video,) = lab.run(dict.fromkeys(blanks, "NA"))
    assert video.columns == {"name": "cage1", "mouse1_name": "resident", "mouse2_name": "intruder"}


def test_kinds_beyond_doubt_need_no_declaration(lab):
    lab.write("dataset.toml", "")
    lab.write("labels.csv", "agent,target,behaviour,start_frame,stop_frame\nmouse2,mouse1,chase,3,9\n")
    lab.pose("cage2.csv", walk(animals=1), animals=None)
    lab.write("alone.csv", boris([("mouse 7", "groom", 1, 2)], "cage2"))
    pair, alone = lab.run({}, {"pose": "cage2.csv", "labels": "alone.csv"})
    assert (lab.bouts(pair), lab.bouts(alone)) == ([(2, 1, "chase", 3, 9)], [(1, 1, "groom", 30, 60)])
    declarations = read_dataset(lab.out).declarations
    assert (declarations.directed, declarations.self) == (["chase"], ["groom"])


def test_among_three_animals_the_target_must_be_named(lab):
    lab.pose("cage1.csv", walk(animals=3), animals=("resident", "b", "c"))
    with pytest.raises(InputError, match="which other animal"):
        lab.run()
    lab.write("labels.csv", boris([(*SNIFF, "c")]))
    assert lab.bouts(lab.run()[0]) == [(1, 3, "sniff", 30, 60)]


def test_cutoff_scale_and_a_part_of_any_name(lab, capsys):
    points = walk()
    points[:30, :, :, 2] = 0.01
    lab.pose("cage1.csv", points, parts=("snout", "L_ear", "marker", "tailbase"))
    (video,) = lab.run({"px_per_cm": ""})
    tracks, declarations, said = lab.tracks(video), read_dataset(lab.out).declarations, capsys.readouterr()
    assert np.isnan(tracks.xy[:30]).all() and (tracks.likelihood[30:] == np.float32(0.9)).all()
    assert (video.px_per_cm, declarations.min_likelihood, declarations.ignored_body_parts) == (None, 0.05, [])
    assert "marker" in tracks.parts
    assert "10.0%" in said.out and "body length (10.0 px/cm" in said.err


def test_a_models_declarations_apply(lab, capsys):
    lab.pose("cage1.csv", walk(), parts=(*PARTS[:3], "rump"))
    lab.run()
    assert 'tail_base = "rump"' in capsys.readouterr().err
    lab.write("dataset.toml", "")
    (video,) = lab.run(unlabelled("cage1.csv"))
    assert ("rump" in lab.tracks(video).parts, video.whitelist) == (True, [])
    lab.write("model/dataset.toml", 'self = ["rear"]\nmin_likelihood = 0.3\n[body_parts]\ntail_base = "rump"\n')
    (video,) = lab.run(unlabelled("cage1.csv"), model=lab.folder / "model")
    assert (video.part_sources["tail_base"], video.whitelist) == ("rump", ["mouse1,self,rear", "mouse2,self,rear"])
    assert read_dataset(lab.out).declarations.min_likelihood == 0.3


def test_fragments_are_refused_until_joined(lab):
    points = walk()[:, [0, 1, 1]]
    points[150:, 1] = points[:150, 2] = np.nan
    lab.write("cage2.csv", sleap_csv(points, ("a", "b", "c")))
    for named in ({}, {"mouse1_track": "a", "mouse2_track": "b"}):
        with pytest.raises(InputError, match="fragments"):
            lab.run(unlabelled(**named))
    (video,) = lab.run(unlabelled(mouse1_track="a", mouse2_track="b;c"))
    assert lab.tracks(video).xy.shape[:2] == (300, 2) and not np.isnan(lab.tracks(video).xy).any()


def test_a_late_intruder_is_no_fragment(lab):
    points = walk()
    points[:200, 1] = np.nan
    lab.write("cage2.csv", sleap_csv(points))
    assert lab.tracks(lab.run(unlabelled())[0]).animals == ["1", "2"]


@pytest.mark.parametrize(
    ("labels", "cells", "cause"),
    [
        (boris([SNIFF]), {"fps": ""}, "fps is empty"),
        (boris([SNIFF]), {"fps": 29.97}, "scored at 30"),
        (boris([SNIFF]), {"pose": "absent.csv"}, "does not exist"),
        (boris([SNIFF]), {"observation": "other"}, "no observations"),
        (boris([SNIFF]), {"mouse1_track": "adult"}, "no track 'adult'"),
        (boris([SNIFF]), {"mouse3_id": "x"}, "mouse3 is described"),
        (boris([SNIFF]), {"window_start_s": 60}, "holds no frame"),
        (boris([SNIFF]), {"scored_start_s": 5}, "no bout or no frame is left"),
        (boris([SNIFF]), {"scored_animals": "intruder"}, "resident has bouts"),
        (boris([SNIFF]), {"behaviours": "snif"}, "does not declare the behaviours snif"),
        (boris([SNIFF], "a") + boris([SNIFF], "b", header=False), {}, "column `observation`"),
        (boris([("adult", "sniff", 1, 2)]), {}, "'adult' matches no animal"),
        (boris([("", "sniff", 1, 2)]), {}, "declare it undirected"),
        (boris([("resident", "dig", 1, 2)]), {}, r'directed = \["dig"\]'),
        (boris([("resident", "sniff", 9, 12)]), {}, "outside the recording"),
        (boris([SNIFF], offset=5), {}, "outside the recording"),
        (boris([("resident", "sniff", 1, 1)]), {}, "only 1 point events"),
        (boris([("resident", "none", 1, 2)]), {}, "other than background"),
        (BOUTS.split("\n")[0], {}, "holds no bouts"),
        ("", {"labels": "no events", "behaviours": "sniff", "scored_start_s": 50}, "no frame is left"),
    ],
    ids=range(20),
)
def test_errors_name_the_cause_and_write_nothing(lab, labels, cells, cause):
    lab.write("labels.csv", labels)
    with pytest.raises(InputError, match=cause):
        lab.run(cells)
    assert not lab.out.exists()


def test_a_recording_listed_twice_is_refused(lab):
    shutil.copy(lab.folder / "cage1.csv", lab.folder / "copy.csv")
    for again in (unlabelled("./cage1.csv"), unlabelled("copy.csv"), unlabelled("cage1.csv", name="other")):
        with pytest.raises(InputError, match="listed twice"):
            lab.run({}, again)
    assert len(lab.run({"window_stop_s": 5}, unlabelled("cage1.csv", name="later", window_start_s=5))) == 2


def test_a_new_import_replaces_only_its_own_files(lab):
    lab.run({}, unlabelled())
    lab.write("out/train_tracking/notes.txt", "mine")
    lab.write("out/dataset.toml", "# edited")
    lab.run()
    contents = lab.contents()
    assert contents[Path("train_tracking/notes.txt")] == b"mine"
    assert contents[Path("dataset.edited1.toml")] == b"# edited"
    assert not list(lab.out.glob("test_tracking/*/*"))


def test_another_data_set_is_not_overwritten(lab):
    lab.write("out/train.csv", "theirs")
    with pytest.raises(InputError, match="did not write it"):
        lab.run()
    assert lab.contents() == {Path("train.csv"): b"theirs"}


def test_a_failed_import_leaves_the_earlier_one_whole(lab, monkeypatch):
    lab.run()
    before, move = lab.contents(), Path.replace
    with pytest.raises(InputError, match="no track"):
        lab.run({"group": "new"}, unlabelled(mouse1_track="nobody"))
    assert lab.contents() == before

    def locked(source, target):
        if source == lab.out / "train.csv":
            raise PermissionError(13, "in use by another program")
        return move(source, target)

    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(InputError, match="in use"):
        lab.run({"mouse1_track": "intruder"})
    assert lab.contents() == before


def test_accents_match_however_they_are_stored(lab):
    lab.pose("ka\u0308fig.csv", walk())
    lab.write("dataset.toml", 'directed = ["na\u0308her"]')
    lab.write("labels.csv", boris([("resident", "näher", 1, 2)], "käfig"))
    (video,) = lab.run({"pose": "käfig.csv", "group": "wild\xa0type"})
    assert (video.columns["name"], video.columns["group"]) == ("käfig", "wild type")
    assert (video.whitelist, lab.bouts(video)) == (["mouse1,mouse2,näher"], [(1, 2, "näher", 30, 60)])
