import pickle

import h5py
import numpy as np
import pytest
from lab_samples import PARTS, dlc_frame, simba_csv, sleap_csv, walk, write_analysis, write_slp

from lib.data.skeleton import canonical_part, match_parts
from lib.errors import InputError
from lib.io.animals_in_names import split_animals
from lib.io.formats import read_pose

pytestmark = pytest.mark.filterwarnings("ignore:serializing objects with pickle")  # pandas, writing the samples

POINTS = walk(12)
WRITERS = {
    "dlc.csv": lambda path: dlc_frame(POINTS).to_csv(path),
    "dlc from a German spreadsheet.csv": lambda path: dlc_frame(POINTS).to_csv(path, sep=";", decimal=","),
    "dlc with remarks.csv": lambda path: path.write_text(
        dlc_frame(POINTS).to_csv(lineterminator=",checked\n"), encoding="utf-8"
    ),
    "dlc table.h5": lambda path: dlc_frame(POINTS).to_hdf(path, key="df_with_missing", format="table", complevel=1),
    "dlc fixed.h5": lambda path: dlc_frame(POINTS).to_hdf(path, key="my/pose"),
    "dlc of two types.h5": lambda path: (
        dlc_frame(POINTS).astype({("DLC", "intruder", "tailbase", "y"): "float32"}).to_hdf(path, key="df")
    ),
    "lightning pose.csv": lambda path: with_extra_columns(dlc_frame(POINTS)).to_csv(path),
    "lightning pose.h5": lambda path: with_extra_columns(dlc_frame(POINTS)).to_hdf(path, key="df"),
    "simba.csv": lambda path: path.write_text(simba_csv(POINTS), encoding="utf-8"),
    "simba input.csv": lambda path: path.write_text("scorer,IMPORTED_POSE\n" + simba_csv(POINTS), encoding="utf-8"),
    "sleap.csv": lambda path: path.write_text(sleap_csv(POINTS), encoding="utf-8"),
    "käfig.analysis.h5": lambda path: write_analysis(path, POINTS),
    "käfig.slp": lambda path: write_slp(path, POINTS),
}


def with_extra_columns(frame):
    for point in dict.fromkeys(column[:-1] for column in frame):
        frame[(*point, "x_ens_var")] = 2.0
    return frame


def read_text(text, folder):
    (folder / "pose.csv").write_text(text, encoding="utf-8")
    return read_pose(folder / "pose.csv")


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_points(tmp_path, name):
    WRITERS[name](tmp_path / name)
    tracks = read_pose(tmp_path / name)
    assert (tracks.parts, tracks.xy.dtype) == (list(PARTS), np.float32)
    np.testing.assert_allclose(np.concatenate([tracks.xy, tracks.likelihood[..., None]], axis=-1), POINTS, rtol=1e-6)


def test_zeros_minus_ones_and_half_points_are_missing(tmp_path):
    points = walk(5)
    points[:, 0, 0, :2] = [(0, 0), (-1, -1), (np.nan, 5), (0, 7), (-1, 0)]
    missing = np.isnan(read_text(dlc_frame(points).to_csv(), tmp_path).xy)
    assert (missing[:3, 0, 0].all(), missing.sum()) == (True, 6)


def test_frames_keep_their_numbers(tmp_path):
    write_slp(tmp_path / "late.slp", POINTS, first_frame=100)
    late = read_text(dlc_frame(POINTS).set_axis(range(100, 112)).to_csv(), tmp_path)
    for tracks in (late, read_pose(tmp_path / "late.slp")):
        assert np.isnan(tracks.xy[:100]).all()
        np.testing.assert_allclose(tracks.xy[100:], POINTS[..., :2], rtol=1e-6)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # sleap-io, writing the sample
@pytest.mark.parametrize("times", [None, np.arange(12) / 29.97], ids=["frames", "seconds"])
def test_nwb_keeps_track_names_and_frames_without_an_animal(tmp_path, times):
    points = POINTS.copy()
    points[[0, 5, 6]] = points[8, 1] = np.nan
    write_slp(tmp_path / "pose.nwb", points, video_timestamps=np.arange(12.0) if times is None else times)
    tracks = read_pose(tmp_path / "pose.nwb")
    assert tracks.animals == ["track_0", "track_1"]
    np.testing.assert_allclose(tracks.xy[:, :, [tracks.parts.index(p) for p in PARTS]], points[..., :2], rtol=1e-6)


def test_a_sleap_csv_keeps_its_order_of_tracks(tmp_path):
    points = POINTS.copy()
    points[0, 0] = np.nan
    assert read_text(sleap_csv(points, ("white", "black")), tmp_path).animals == ["white", "black"]


def test_instances_without_a_track_are_counted(tmp_path):
    text = sleap_csv(POINTS).replace("track_1,3,", ",3,").replace("track_0,4,", ",4,")
    assert "2 of 24 instances have no track" in read_text(text, tmp_path).remarks[0]


def test_a_users_instance_beats_a_prediction(tmp_path):
    tracks = read_text(sleap_csv(POINTS) + "track_1,3,nan" + ",5,6," * 4 + "\n", tmp_path)
    assert tracks.xy[3, 1].tolist() == [[5, 6]] * 4


@pytest.mark.parametrize("frame", ["", "132"])
def test_a_row_of_totals_is_no_track(tmp_path, frame):
    tracks = read_text(sleap_csv(POINTS) + f"Total,{frame},20" + ",500,600,20" * 4 + "\n", tmp_path)
    assert tracks.animals == ["track_0", "track_1"]
    np.testing.assert_array_equal(tracks.xy, read_text(sleap_csv(POINTS), tmp_path).xy)


def test_analysis_file_without_tracks_is_one_animal(tmp_path):
    write_analysis(tmp_path / "one.h5", POINTS[:, :1], animals=())
    assert read_pose(tmp_path / "one.h5").animals == [""]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (sleap_csv(POINTS, ("", "")), "no tracks"),
        (sleap_csv(POINTS).replace("track_0,11,", "track_0,1000000000000,"), "frame number 1000000000000"),
        (sleap_csv(POINTS).replace("track_0,11,", "track_0,19000000,"), "runs to frame 19,000,000"),
        (dlc_frame(POINTS).set_axis([0] * 12).to_csv(), "frame 0 twice"),
        (dlc_frame(POINTS).to_csv().replace("likelihood", "z"), "2D output"),
        (dlc_frame(POINTS).to_csv()[:-40], "not 25 cells"),
        (dlc_frame(POINTS).iloc[:0].to_csv(), "no frames|not 25 cells"),
        (dlc_frame(POINTS * 1000).to_csv(), "not pixels"),
        (dlc_frame(POINTS).to_csv(sep=";").replace(";0.9;", ";9.000.000;"), "9.000.000', which are not pixels"),
        (dlc_frame(POINTS).set_axis([f"labeled-data/img{n}.png" for n in range(12)]).to_csv(), "training images"),
        ("time,sniff,rear\n0.0,0,1\n0.1,1,1\n", "binary table"),
        ("behaviour,start_s,stop_s\nsniff,1,2\n", "holds labels .table of bouts., but is given as pose"),
        ("RIFF1234AVI LIST", "is a video"),
        ("pose,fps\ncage1.csv,30\n", "is a table of recordings"),
    ],
    ids=range(14),
)
def test_bad_text_names_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_text(text, tmp_path)


@pytest.mark.parametrize("layout", ["fixed", "table"])
def test_training_images_in_an_h5_file_are_named(tmp_path, layout):
    images = [f"img{number}.png" for number in range(12)]
    dlc_frame(POINTS).set_axis(images).to_hdf(tmp_path / "CollectedData.h5", key="df", format=layout)
    with pytest.raises(InputError, match="training images"):
        read_pose(tmp_path / "CollectedData.h5")


def test_a_project_of_several_videos_is_refused(tmp_path):
    write_slp(tmp_path / "project.slp", POINTS, videos=2)
    with pytest.raises(InputError, match="2 videos"):
        read_pose(tmp_path / "project.slp")


def test_a_huge_array_is_refused_unread(tmp_path):
    write_analysis(tmp_path / "huge.h5", POINTS)
    with h5py.File(tmp_path / "huge.h5", "a") as file:
        del file["tracks"]
        file.create_dataset("tracks", (2, 2, 4, 10**12), "f8", chunks=(2, 2, 4, 100))
    with pytest.raises(InputError, match="past the limit"):
        read_pose(tmp_path / "huge.h5")


def test_python_objects_in_an_h5_file_are_not_loaded(tmp_path):
    WRITERS["dlc table.h5"](tmp_path / "pose.h5")
    with h5py.File(tmp_path / "pose.h5", "a") as file:
        file["df_with_missing"].attrs["values_cols"] = np.bytes_(pickle.dumps(range(1), protocol=0))
    with pytest.raises(InputError, match="Python object"):
        read_pose(tmp_path / "pose.h5")


@pytest.mark.parametrize(
    ("names", "animals"),
    [
        ("Nose_1 Ear_left_1 Tail_base_1 Nose_2 Ear_left_2 Tail_base_2", ["1", "2"]),
        ("mouse_1_nose mouse_1_tail_1 mouse_2_nose mouse_2_tail_1 corner_a", ["mouse_1", "mouse_2"]),
        ("snoutA tailA snoutB tailB", ["A", "B"]),
        ("a_kopf a_rumpf a_po b_kopf b_rumpf b_po c_kopf c_rumpf c_po", ["a", "b", "c"]),
        ("nose Lear tail_base nose2 Lear2 tail_base2", ["1", "2"]),
        ("nose left_ear tail_base intruder_snout intruder_tailbase", ["intruder", "unmarked"]),
        ("snout tailbase intruder_snout", ["intruder", "unmarked"]),
        ("a_nose a_tailbase b_snout b_tail_base center", ["a", "b"]),
        ("nose tail nose_tip tail_tip nose_bridge nose_pad", []),
        ("nose mid_back mid_backend mid_backend2 left_ear left_ear_tip tail_base tail1 tail2 head_midpoint", []),
        ("nose left_ear right_ear left_hip right_hip tail_base", []),
        ("left_ear right_ear left_hip right_hip left_paw right_paw", []),
        ("nose spine_1 spine_2 spine_3 tail_1 tail_2 tail_3", []),
        ("head_1 head_2 tail_1 tail_2 body", []),
    ],
)
def test_animals_in_part_names(names, animals):
    assert sorted({animal for animal, _ in split_animals(names.split()).values()}) == animals


def test_usual_part_names_map_by_themselves():
    spellings = {"ear_left": "leftear L_ear LEar earL Ear_left", "ear_right": "REar Right-Ear", None: "rear top"}
    spellings |= {"nose": "Snout", "tail_base": "tailbase Tail_base TTI", "body_center": "mouse_center Centre"}
    for part, names in spellings.items():
        assert {canonical_part(name, {}) for name in names.split()} == {part}


def test_parts_that_only_their_company_explains():
    assert match_parts(["Lear", "Rear"], {}) == {"ear_left": 0, "ear_right": 1}
    assert match_parts(["nose", "rear"], {}) == {"nose": 0}
    superanimal = ["tail_base", "tail1", "tail2", "tail3", "tail4", "tail5", "tail_end"]
    assert match_parts(superanimal, {}) == {"tail_base": 0, "tail_midpoint": 3, "tail_tip": 6}
