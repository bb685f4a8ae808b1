"""The table of decisions, and the labels that come of it."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pipeline import egogat
from tutorial_files import write_pose

from lib.data.catalogue import Bout, Entry, PoseFacts
from lib.data.spans import as_mask
from lib.data.video import Correction, Landmark, Video
from lib.errors import InputError
from lib.io.annotation import label_path, with_corrections, with_labels
from lib.io.dataset import annotation_path, read_dataset
from lib.io.landmarks import write_landmarks
from lib.io.reviews import (
    CLICKED_LANDMARKS_FILE,
    REVIEWS_FILE,
    add_decisions,
    read_decisions,
    remove_decision,
    set_landmark,
)
from lib.io.tracking import BOUT_COLUMNS, write_annotation

FRAMES = 1000
FACTS = PoseFacts("", FRAMES, [1, 2], [0, 0], [[[0, FRAMES]]] * 2, [], 10.0, 8.0, 0.0)
SCORED, LISTED, BARE = 1, 2, 3  # videos: with labels; in test.csv; with neither labels nor a whitelist


def write_tables(root, names=("resident", "intruder")):
    common = {"lab_id": "lab", "frames_per_second": 30, "pix_per_cm_approx": 10}
    common |= {"mouse1_name": names[0], "mouse2_name": names[1]}
    listed = common | {"behaviors_labeled": json.dumps(["mouse1,mouse2,attack", "mouse1,mouse2,sniff"])}
    pd.DataFrame([listed | {"video_id": SCORED}, common | {"video_id": BARE}]).to_csv(root / "train.csv", index=False)
    pd.DataFrame([listed | {"video_id": LISTED}]).to_csv(root / "test.csv", index=False)


@pytest.fixture
def study(tmp_path):
    write_tables(tmp_path)
    bouts = pd.DataFrame([(1, 2, "sniff", 100, 200), (1, 2, "sniff", 500, 600)], columns=BOUT_COLUMNS)
    write_annotation(annotation_path(tmp_path, Video(SCORED, "lab", "train", 30)), bouts)
    return tmp_path


def video_of(root, number):
    return next(video for video in read_dataset(root).videos if video.id == number)


def entry_of(root, number):
    video = video_of(root, number)
    return with_labels(Entry(video, FACTS), label_path(root, video))[0]


def decide(root, number, start, stop, bouts=(), actions=("attack", "sniff"), by_model=False, undirected=()):
    rows = [Correction(1, 2, action, start, stop, False, by_model) for action in actions]
    rows += [Correction(1, 2, *bout, True, by_model) for bout in bouts]
    return add_decisions(root, [(video_of(root, number), rows)], list(undirected))


@pytest.mark.parametrize("number", [LISTED, BARE])
def test_a_recording_without_labels_is_scored_in_its_reviewed_stretches_alone(study, number):
    assert entry_of(study, number).bouts is None
    decide(study, number, 100, 200, [("sniff", 150, 200)])
    decide(study, number, 200, 300, [("sniff", 200, 220)], by_model=True)
    decide(study, number, 700, 800)
    entry = entry_of(study, number)
    assert entry.bouts == [Bout(1, 2, "sniff", 150, 220)]
    assert entry.scored_spans() == [(100, 300), (700, 800)]
    assert entry.fair_spans().tolist() == [[100, 200], [700, 800]]
    assert Entry.from_json(json.loads(json.dumps(entry, default=vars))) == entry


def test_labels_that_a_model_had_changed_never_score_and_those_confirmed_still_do(study):
    decide(study, SCORED, 80, 160, [("attack", 100, 120), ("sniff", 120, 160)], by_model=True)
    decide(study, SCORED, 300, 400, by_model=True)
    entry = entry_of(study, SCORED)
    assert sorted(bout[2:] for bout in entry.bouts) == [("attack", 100, 120), ("sniff", 120, 200), ("sniff", 500, 600)]
    assert entry.scored_spans() == [(0, FRAMES)]
    assert entry.fair_spans().tolist() == [[0, 100], [120, FRAMES]]


def test_among_a_models_labels_only_time_that_a_person_chose_and_reviewed_for_all_behaviours_is_fair(study):
    pd.read_csv(study / "train.csv").assign(labels_made_by="model").to_csv(study / "train.csv", index=False)
    assert not len(entry_of(study, SCORED).fair_spans())
    decide(study, SCORED, 50, 150, [("sniff", 120, 150)])
    decide(study, SCORED, 300, 400, actions=["attack"])
    decide(study, SCORED, 500, 600, [("sniff", 500, 600)], by_model=True)
    decide(study, SCORED, 800, 900, actions=["huddle"])  # a new behaviour takes no time out of the score
    entry = entry_of(study, SCORED)
    assert entry.fair_spans().tolist() == [[50, 150]]
    assert entry.scored_spans() == [(0, FRAMES)] and [bout[3:] for bout in entry.bouts] == [(120, 200), (500, 600)]


def test_a_new_behaviour_is_listed_everywhere_and_scored_only_where_it_was_watched(study):
    decide(study, LISTED, 0, 100, [("huddle", 10, 20)], ["huddle"], undirected=["huddle"])
    decide(study, LISTED, 100, 200)
    assert read_dataset(study).declarations.undirected == ["huddle"]
    reviewed, imported = entry_of(study, LISTED), entry_of(study, SCORED)
    assert reviewed.scored_actions() == imported.scored_actions() == {(1, 2): ["attack", "huddle", "sniff"]}
    assert reviewed.video.unwatched_spans((1, 2), "huddle") == [[100, 200]]
    assert reviewed.video.unwatched_spans((1, 2), "sniff") == [[0, 100]]
    assert as_mask(imported.video.unwatched_spans((1, 2), "huddle"), FRAMES).all()
    assert not imported.video.unwatched_spans((1, 2), "sniff")


SPANS = st.tuples(st.integers(0, 30), st.integers(1, 10)).map(lambda span: (span[0], sum(span)))


@given(st.lists(st.tuples(SPANS, st.booleans()), min_size=1, max_size=8))
def test_the_last_word_on_each_frame_counts(rows):
    corrections = [Correction(1, 2, "sniff", *span, is_bout) for span, is_bout in rows]
    video = Video(1, "lab", "test", 30, whitelist=["mouse1,mouse2,sniff"], corrections=corrections)
    expected = np.full(FRAMES, -1)
    for (start, stop), is_bout in rows:
        expected[start:stop] = is_bout
    assert (with_corrections(Entry(video, FACTS)).frame_labels((1, 2), ["sniff"])[0] == expected).all()


def test_a_table_that_was_sorted_and_annotated_in_a_spreadsheet_means_the_same(study):
    decide(study, LISTED, 0, 100, [("sniff", 10, 20)])
    decide(study, LISTED, 0, 50, [("attack", 5, 15)])
    before, path = entry_of(study, LISTED), study / REVIEWS_FILE
    table = pd.read_csv(path).assign(note="ask, later")[::-1]
    table.assign(behaviour=table["behaviour"].str.title()).to_csv(path, sep=";", index=False)
    assert entry_of(study, LISTED).bouts == before.bouts == [Bout(1, 2, "attack", 5, 15)]
    number = decide(study, LISTED, 500, 600)
    assert read_decisions(path)["note"].tolist() == ["ask, later"] * 6 + [""] * 2
    remove_decision(study, number, video_of(study, LISTED), 500)
    assert entry_of(study, LISTED).scored_spans() == before.scored_spans()
    decide(study, LISTED, 700, 800)  # from a second tab, under the same number
    with pytest.raises(InputError, match="no longer has"):
        remove_decision(study, number, video_of(study, LISTED), 500)


def test_decisions_follow_the_animals_when_an_import_numbers_them_anew(study):
    decide(study, LISTED, 0, 100, [("sniff", 10, 20)])
    write_tables(study, ("intruder", "resident"))
    assert entry_of(study, LISTED).bouts == [Bout(2, 1, "sniff", 10, 20)]
    write_tables(study, ("black", "white"))
    with pytest.raises(InputError, match="line 2: video 2 has no animal 'resident'"):
        read_dataset(study)


def test_decisions_follow_a_recording_whose_id_changes_and_lost_ones_are_named(study, capsys):
    def import_again(**cells):
        pd.read_csv(study / "test.csv").assign(**cells).to_csv(study / "test.csv", index=False)

    import_again(name="cage2")
    decide(study, LISTED, 0, 100, [("sniff", 10, 20)])
    import_again(video_id=77)
    assert entry_of(study, 77).bouts == [Bout(1, 2, "sniff", 10, 20)]
    assert read_dataset(study, ("train",)).videos and not capsys.readouterr().err
    import_again(name="another")
    assert entry_of(study, 77).bouts is None
    assert f"no recording has the video_id {LISTED}" in capsys.readouterr().err


@pytest.mark.parametrize(("old", "new"), [(",bout,", ",yes,"), (",10,20,", ",20,10,"), ("bout,sniff", "bout,")])
def test_a_wrong_cell_is_named_and_nothing_is_written_over_it(study, old, new):
    video, path = video_of(study, LISTED), study / REVIEWS_FILE
    decide(study, LISTED, 0, 100, [("sniff", 10, 20)])
    path.write_text(text := path.read_text().replace(old, new))
    with pytest.raises(InputError, match="line 4"):
        add_decisions(study, [(video, [Correction(1, 2, "sniff", 0, 5)])], [])
    assert path.read_text() == text


def click(root, landmark, *numbers):
    set_landmark(root, read_dataset(root).videos, set(numbers), landmark)


def test_clicked_landmarks_join_and_overrule_the_imported(study):
    cup, nest = Landmark("cup", [[1.0, 2.0]], 5.0), Landmark("nest", [[0.0, 0.0], [9.0, 0.0], [0.0, 9.0]])
    write_landmarks(study / "landmarks.csv", {SCORED: [cup]})
    click(study, nest, SCORED, LISTED)
    click(study, replace(cup, radius=7.0), SCORED)
    assert video_of(study, SCORED).landmarks == [replace(cup, radius=7.0), nest]
    click(study, Landmark("cup", []), SCORED)
    assert [video_of(study, number).landmarks for number in (SCORED, LISTED)] == [[cup, nest], [nest]]


def test_clicks_whose_recording_was_renamed_are_named_and_kept(study, capsys):
    cup, table = Landmark("cup", [[1.0, 2.0]]), pd.read_csv(study / "test.csv")
    table.assign(name="cage2").to_csv(study / "test.csv", index=False)
    click(study, cup, LISTED)
    assert read_dataset(study, ("train",)).videos and not capsys.readouterr().err
    table.assign(name="another", video_id=77).to_csv(study / "test.csv", index=False)
    click(study, cup, SCORED)
    assert f"{CLICKED_LANDMARKS_FILE}: no recording has the video_id {LISTED}" in capsys.readouterr().err
    assert "cage2" in set(pd.read_csv(study / CLICKED_LANDMARKS_FILE)["recording"])


def test_a_click_keeps_the_notes_and_numbers_of_a_spreadsheet(study):
    path = study / CLICKED_LANDMARKS_FILE
    path.write_text(f"Video_ID;Name;X;Y;note\n{SCORED};cup;1,5;2,125;moved on day 2\n", encoding="utf-8")
    click(study, Landmark("nest", [[3.0, 4.0]], 5.0), SCORED)
    assert video_of(study, SCORED).landmarks == [Landmark("cup", [[1.5, 2.125]]), Landmark("nest", [[3, 4]], 5)]
    assert pd.read_csv(path)["note"][0] == "moved on day 2"


def test_decisions_and_clicks_outlive_a_new_import_of_moved_files(tmp_path):
    (tmp_path / "pose").mkdir()
    write_pose(tmp_path, 1)
    table, root, cup = tmp_path / "recordings.csv", tmp_path / "study", Landmark("cup", [[1.0, 2.0]])
    table.write_text("pose,fps,mouse1_track\npose/cage1.csv,30,resident\n", encoding="utf-8")
    egogat("import", table, "--out", root)
    (video,) = read_dataset(root).videos
    decide(root, video.id, 0, 100, [("sniff", 10, 20)])
    click(root, cup, video.id)
    (tmp_path / "pose").rename(tmp_path / "moved")
    table.write_text("pose,fps,mouse1_track\nmoved/cage1.csv,30,intruder\n", encoding="utf-8")
    egogat("import", table, "--out", root)
    (moved,) = read_dataset(root).videos
    assert moved.id != video.id and moved.landmarks == [cup]
    assert entry_of(root, moved.id).bouts == [Bout(2, 1, "sniff", 10, 20)]
    click(root, Landmark("cup", []), moved.id)
    assert video_of(root, moved.id).landmarks == []
