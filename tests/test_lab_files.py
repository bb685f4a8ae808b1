"""Real files of each format, against the facts that come with them."""

import json
from collections import Counter

import numpy as np
import pytest

from lib.errors import InputError
from lib.io.dataset import annotation_path, read_dataset, tracking_path
from lib.io.formats import read_labels, read_pose
from lib.io.tracking import read_annotation, read_tracking
from lib.stages import check, import_files

TAILS = ["mouse_black_tail", "mouse_white_tail"]
TRACKS = ["track_0", "track_1", "track_2"]
OPEN_FIELD = ["snout", "leftear", "rightear", "tailbase"]
MICE = ["nose", "leftear", "rightear", "neck", "lefthip", "righthip", "tail"]
RATS = ["top", "body", "tail", "tail-m", "tail-e"]
HIP, SLEAP_MICE = (50, 1, "Right_bhip", 245.097, 379.212), (50, 1, "tail2", 411.029, 600.654)
POSE = {  # frames, animals, parts or their number, missing points, and one point
    "dlc_two_rats.csv": (14734, ["individual1", "individual2"], RATS, 60316, (131, 0, "tail-m", 876.041, 499.647)),
    "dlc_two_mice.csv": (5700, ["adult", "juvenile"], MICE, 0, (50, 1, "tail", 403.013, 305.8)),
    "dlc_one_mouse_gaps.csv": (2330, [""], OPEN_FIELD, 2, (50, 0, "tailbase", 216.757, 107.213)),
    "dlc_animals_in_part_names.csv": (98, ["B", "W"], 14, 0, (50, 1, "Right_fhip", 333.33, 175.001)),
    "dlc_two_mice_zeros.csv": (97, TAILS, 14, 679, HIP),
    "dlc_single_individual_made_up.csv": (4, ["mouse1", "mouse2"], ["snout", "left_ear", "tail_base"], 0, None),
    "dlc_key_df_with_missing.h5": (2330, [""], OPEN_FIELD, 0, (50, 0, "tailbase", 217.523, 105.87)),
    "dlc_key_tracks.h5": (100, TAILS, 14, 700, HIP),
    "dlc_key_df.h5": (100, ["B", "W"], 14, 0, (50, 1, "Right_fhip", 333.33, 175.001)),
    "sleap_two_flies_old.analysis.h5": (3000, TRACKS[:2], 13, 1526, (50, 1, "eyeR", 456.146, 764.878)),
    "sleap_one_mouse.analysis.h5": (101, TRACKS[:1], 14, 0, (50, 0, "Right_bhip", 281.118, 320.969)),
    "sleap_frame_axis_first.analysis.h5": (1100, [*map(str, range(1, 28))], 24, 664180, (50, 1, "hindlegR3", 106, 178)),
    "sleap_two_mice.slp": (1410, TRACKS[:2], 15, 10911, SLEAP_MICE),
    "sleap_three_flies_user.slp": (128, TRACKS, 13, 580, (50, 2, "eyeR", 418.308, 478.393)),
    "sleap_untracked_one_row.csv": (1, [""], ["A", "B"], 0, (0, 0, "B", 278.635, 203.366)),
    "sleap_two_mice_exported.csv": (1410, TRACKS[:2], 15, 10911, SLEAP_MICE),
}
INTERACTIONS = {"active interaction": 82, "one sided interaction": 34, "passive interaction": 8}
MONKEYS = {"present": 1571, "scrounge": 247, "socialattention": 235, "displace": 128, "avoid": 50}
BORIS = {  # bouts, point events, the first event and the frame rate
    "boris_old_two_mice.csv": ({"interact": 10}, {}, ("interact", 29.85, 34.725, "adult"), 30),
    "boris_old_overlapping.csv": ({"mm": 2, "aa": 1}, {}, ("mm", 9.955, 11.256, "mouse"), 30),
    "boris_old_no_subject.csv": (
        {"nonsocial": 91, "seperate": 2, "together": 1} | INTERACTIONS,
        {},
        ("seperate", 1.3, 942.9, ""),
        30,
    ),
    "boris_new_tabular_made_up.csv": (
        {"Awake": 1, "REM": 1},
        {"Wake Modifiers": 1, "Twitch": 1},
        ("Awake", 0, 100, "DSLR1"),
        30,
    ),
    "boris_aggregated_points.csv": ({}, MONKEYS, ("present", 3.038, 3.038, "juvenileunknown"), 29.97),
    "boris_aggregated_made_up.tsv": ({"walking": 1, "resting": 1}, {"chirp": 2}, ("walking", 1, 5, "mouse_1"), 30),
}


@pytest.fixture
def files(shared):
    return shared / "lab_files"


def checked(path, capsys):
    check.run(path, as_json=True)
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("name", POSE)
def test_pose_facts(files, name, capsys):
    frames, animals, parts, missing, point = POSE[name]
    tracks, facts = read_pose(files / "pose" / name), checked(files / "pose" / name, capsys)
    assert (facts["frames"], facts["animals"]) == (frames, animals)
    assert parts in (facts["body_parts"], len(facts["body_parts"]))
    assert facts["missing_share"] == pytest.approx(missing / (frames * len(animals) * len(tracks.parts)))
    assert any("fragments" in problem for problem in facts["problems"]) == (len(animals) == 27)
    if point:
        assert tracks.xy[point[0], point[1], tracks.parts.index(point[2])] == pytest.approx(point[3:], abs=6e-4)


def test_pose_particulars(files):
    def read(name):
        return read_pose(files / "pose" / name)

    assert read("dlc_single_individual_made_up.csv").landmarks["food_dish"][3].tolist() == [3341, 3342]
    rats = read("dlc_two_rats.csv")
    assert np.isnan(rats.xy[:131]).all()
    assert (np.isnan(rats.xy[..., 0]) & ~np.isnan(rats.likelihood)).sum() == 24511
    assert (read("dlc_two_mice.csv").likelihood == np.float32(0.01)).mean() == pytest.approx(0.0201, abs=5e-5)
    assert np.isnan(read("dlc_one_mouse_gaps.csv").xy[:2, 0, 0]).all()
    assert (~np.isnan(read("sleap_frame_axis_first.analysis.h5").xy).all(axis=(2, 3))).sum(axis=1).max() == 5
    assert read("sleap_three_flies_user.slp").parts[:3] == ["head", "thorax", "abdomen"]
    assert np.isnan(read("sleap_two_mice.slp").xy[296]).all()


@pytest.mark.parametrize(
    "names",
    [
        ("sleap_two_mice_exported.csv", "sleap_two_mice.slp"),
        ("dlc_two_mice_zeros.csv", "dlc_key_tracks.h5"),
        ("dlc_animals_in_part_names.csv", "dlc_key_df.h5"),
    ],
)
def test_one_recording_in_two_formats(files, names):
    text, binary = (read_pose(files / "pose" / name) for name in names)
    order = [binary.parts.index(part) for part in text.parts]
    np.testing.assert_allclose(text.xy, binary.xy[: len(text.xy), :, order], atol=1e-3)


@pytest.mark.parametrize("name", BORIS)
def test_boris_facts(files, name, capsys):
    bouts, points, first, fps = BORIS[name]
    facts, labels = checked(files / "labels" / name, capsys), read_labels(files / "labels" / name)[0]
    assert (facts["bouts"], facts["point_events"], labels.fps) == (bouts, points, fps)
    event = (labels.bouts or labels.points)[0]
    assert (event.behaviour, event.start, event.stop, event.subject) == first
    assert (len(facts["observations"]), len(facts["subjects"])) == (738, 20) or bouts


def test_caltech_facts(files):
    (labels,) = read_labels(files / "labels" / "caltech_two_rats.txt")
    coarse, fine = ([bout for bout in labels.bouts if bout.subject == stream] for stream in ("S1", "S2"))
    assert Counter(bout.behaviour for bout in coarse) == {"social": 32, "nonsocial": 24, "aggression": 12}
    kinds = {"lateralthreat": 28, "clinch": 26, "keepdown": 19, "bite": 7, "chase": 6, "uprightposture": 5}
    assert Counter(bout.behaviour for bout in fine) == kinds | {"freezing": 3}
    firsts = [(bout.behaviour, bout.start, bout.stop) for bout in (coarse[0], fine[0])]
    assert firsts == [("social", 536, 961), ("lateralthreat", 1529, 1542)]
    assert (labels.clock.frames(536, 961, 30), labels.span[1], labels.fps) == ((535, 961), 14734, None)


def test_the_rat_files_import_as_video_9001(shared, files, tmp_path):
    declared = (shared / "rats" / "dataset.toml").read_text(encoding="utf-8")
    declared += '\nbackground = ["nonsocial", "aggression"]\n[body_parts]\nhead = "top"\n'
    (tmp_path / "dataset.toml").write_text(declared, encoding="utf-8")
    row = f"{files / 'pose/dlc_two_rats.csv'},30,9.2,{files / 'labels/caltech_two_rats.txt'}"
    (tmp_path / "table.csv").write_text(f"pose,fps,px_per_cm,labels\n{row}\n", encoding="utf-8")
    import_files.run(tmp_path / "table.csv", tmp_path / "out")
    (ours,) = read_dataset(tmp_path / "out").videos
    theirs = next(video for video in read_dataset(shared / "rats").videos if video.id == 9001)
    places = (tmp_path / "out", ours), (shared / "rats", theirs)
    imported, published = (read_tracking(tracking_path(*place)) for place in places)
    assert (imported.parts, ours.whitelist) == (published.parts, theirs.whitelist)
    # The published video lacks the file's first, blank row: frame 131 of the file is its frame 130.
    np.testing.assert_array_equal(imported.xy[1:], published.xy)
    bouts = [sorted(read_annotation(annotation_path(*place)).to_numpy().tolist()) for place in places]
    assert bouts[0] == bouts[1]


def test_real_fragments_are_refused(files, tmp_path):
    table = f"pose,fps,px_per_cm\n{files / 'pose/sleap_frame_axis_first.analysis.h5'},15,100\n"
    (tmp_path / "table.csv").write_text(table, encoding="utf-8")
    with pytest.raises(InputError, match="fragments: there are 27 tracks, and at most 5"):
        import_files.run(tmp_path / "table.csv", tmp_path / "out")
