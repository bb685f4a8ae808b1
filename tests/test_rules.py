"""The measures that need no labels, on tracks whose values can be worked out by hand.

A mouse is 8 cm long: its nose is 4 cm ahead of its centre, and its tail base 4 cm behind.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pipeline import CHECKOUT, egogat, finish, refused, start

from lib.config import make_settings
from lib.data.declarations import Declarations, with_model
from lib.data.tracks import Tracks
from lib.data.video import Landmark
from lib.errors import InputError
from lib.io.declarations import read_declarations, write_declarations
from lib.io.landmarks import write_landmarks
from lib.io.tracking import write_tracking
from lib.results.sources import from_data
from lib.results.tables import Options, make_tables

PX_PER_CM = 10
PARTS = {"nose": 4, "neck": 2, "body_center": 0, "tail_base": -4}
ORIGIN = 100 + 100j  # trackers write (0, 0) for a lost point
SQUARE = [20 - 5j, 40 - 5j, 40 + 5j, 20 + 5j]


def mouse(stops, heading=1, fps=30, seconds=20):
    """[frames, parts] in cm. It goes straight, at an even pace, between places given as {second: x + iy}."""
    center = np.interp(np.arange(round(seconds * fps)) / fps, list(stops), np.array(list(stops.values()), complex))
    return center[:, None] + heading * np.array(list(PARTS.values()))


def landmark(name, *points, radius=0):
    pixels = (np.array(points) + ORIGIN) * PX_PER_CM
    return Landmark(name, np.column_stack([pixels.real, pixels.imag]).tolist(), radius * PX_PER_CM)


def write_data(root, *mice, fps=30, landmarks=(), rules=""):
    pixels = (np.stack(mice, axis=1) + ORIGIN) * PX_PER_CM
    xy = np.stack([pixels.real, pixels.imag], axis=-1).astype(np.float32)
    write_tracking(root / "test_tracking" / "lab" / "1.parquet", Tracks(xy, [""] * len(mice), list(PARTS)))
    header = "lab_id,video_id,frames_per_second,pix_per_cm_approx,behaviors_labeled"
    (root / "test.csv").write_text(f"{header}\nlab,1,{fps},{PX_PER_CM},\n", encoding="utf-8")
    (root / "dataset.toml").write_text(f"[rules]\n{rules}", encoding="utf-8")
    write_landmarks(root / "landmarks.csv", {1: list(landmarks)})


@pytest.fixture
def measured(tmp_path):
    """The summary of some mice, by animal and rule."""

    def summary(*mice, table="summary", **data):
        write_data(tmp_path, *mice, **data)
        tables = make_tables(*from_data(tmp_path, make_settings(changes={"workers": 1})), Options(bin_s=10))
        return tables[table].set_index(["animal", "behaviour"]).sort_index()

    return summary


def assert_visits(row, bouts, total_s, latency_s, within_s=0.07):
    """By default to two frames."""
    assert (row["bouts"], row["source"]) == (bouts, "rule")
    assert (row["total_s"], row["latency_s"]) == pytest.approx((total_s, latency_s), abs=within_s)


WALK = {4: 0, 9: 40, 12: 40, 17: 40 + 40j}  # two legs of 40 cm, at 8 cm/s


def test_distance_speed_and_immobility(measured):
    summary = measured(mouse(WALK))
    moving = summary.loc["mouse1", "rule_moving"]
    # One step cuts the corner.
    assert (moving["distance_cm"], moving["speed_cm_s"]) == pytest.approx((80, 4), rel=0.015)
    assert_visits(moving, bouts=2, total_s=10, latency_s=4)
    # Speed is taken over 0.4 s, so it passes a quarter of the pace 0.1 s before each start and after each stop.
    assert_visits(summary.loc["mouse1", "rule_immobile"], bouts=3, total_s=10 - 0.4, latency_s=0, within_s=0.15)
    bins = measured(mouse(WALK), table="bins").loc["mouse1", "rule_moving"]
    assert bins["distance_cm"].tolist() == pytest.approx([40, 40], abs=1)


@pytest.mark.parametrize("fps", [10, 30, 120])
@pytest.mark.parametrize("jitter_cm", [0, 0.1, 0.4])
def test_distance_does_not_grow_with_jitter_or_frame_rate(measured, fps, jitter_cm):
    """Summed from frame to frame, a jitter of 0.4 cm would add 425 cm at 10 fps, and 5 km at 120."""
    track = mouse({20: 0, 40: 200}, fps=fps, seconds=60)
    jitter = np.random.default_rng(0).normal(0, jitter_cm, (*track.shape, 2)) @ [1, 1j]
    moving = measured(track + jitter, fps=fps).loc["mouse1", "rule_moving"]
    assert moving["distance_cm"] == pytest.approx(200, rel=0.02)
    assert (moving["bouts"], round(moving["total_s"])) == (1, 20)


def test_closeness_and_nose_to_nose(measured):
    """They face each other, and the gap between their centres closes from 26 cm to 6 and opens again, at 2 cm/s."""
    summary = measured(mouse({0: 0}), mouse({0: 26, 10: 6, 20: 26}, heading=-1))
    assert_visits(summary.loc["mouse1 + mouse2", "rule_close"], bouts=1, total_s=2, latency_s=9)
    # The noses meet when the centres are 8 cm apart, and so pass each other twice.
    assert_visits(summary.loc["mouse1 + mouse2", "rule_nose_to_nose"], bouts=2, total_s=2.4, latency_s=8.4)
    assert summary.xs("rule_nose_to_rear", level="behaviour")["total_s"].tolist() == [0, 0]


def test_nose_to_rear_and_following(measured):
    """The second stays 1 cm behind the first one's tail base. After 10 s of walking, they stand."""
    summary = measured(mouse({5: 0, 15: 80}), mouse({5: -9, 15: 71}))
    assert_visits(summary.loc["mouse2", "rule_nose_to_rear"], bouts=1, total_s=20, latency_s=0)
    assert_visits(summary.loc["mouse2", "rule_following"], bouts=1, total_s=10, latency_s=5)
    assert summary.loc["mouse1"].loc[["rule_nose_to_rear", "rule_following"], "total_s"].tolist() == [0, 0]
    abreast = measured(mouse({5: 0, 15: 80}), mouse({5: -2 + 4j, 15: 78 + 4j}))
    assert abreast.xs("rule_following", level="behaviour")["total_s"].tolist() == [0, 0]


def test_zones(measured):
    """It crosses a square of 20 cm and a circle of 10 cm at 10 cm/s, and comes back at 5 cm/s."""
    zones = [landmark("square", *SQUARE), landmark("circle", 50, radius=5)]
    summary = measured(mouse({0: 0, 6: 60, 18: 0}), landmarks=zones).loc["mouse1"]
    assert_visits(summary.loc["rule_in_square"], bouts=2, total_s=6, latency_s=2)
    assert_visits(summary.loc["rule_in_circle"], bouts=2, total_s=3, latency_s=4.5)
    assert summary.loc["rule_in_square vs rule_in_circle", "preference_index"] == pytest.approx(1 / 3, abs=0.015)


def test_near_a_landmark_means_facing_it_too(measured):
    """The nose comes to 1 cm of `novel` at 2 cm/s and stays; `familiar` is as near to the nose, but beside the head."""
    objects = [landmark("novel", 25), landmark("familiar", 23 + 2j)]
    summary = measured(mouse({0: 0, 10: 20}), landmarks=objects, rules="near_cm = 2.5").loc["mouse1"]
    assert_visits(summary.loc["rule_near_novel"], bouts=1, total_s=10.75, latency_s=9.25)
    # In passing, from 1.5 cm before it until the neck is 2 cm before it.
    assert_visits(summary.loc["rule_near_familiar"], bouts=1, total_s=0.75, latency_s=8.75)
    assert summary.loc["rule_near_novel vs rule_near_familiar", "preference_index"] == pytest.approx(
        10 / 11.5, abs=0.01
    )


@pytest.mark.parametrize(("rules", "total_s"), [("close_cm = 12", 6), ("close_body_lengths = 2", 10)])
def test_limits_come_from_the_data_set(measured, rules, total_s):
    summary = measured(mouse({0: 0}), mouse({0: 26, 10: 6, 20: 26}, heading=-1), rules=rules)
    assert_visits(summary.loc["mouse1 + mouse2", "rule_close"], 1, total_s, 10 - total_s / 2)


def test_rules_cover_only_the_time_in_which_their_animals_are_there(measured):
    """The intruder is taken out for 40 s and put back elsewhere, and a stray point of it shows meanwhile."""
    intruder = mouse({10: 6j, 50: 70j}, seconds=60)
    intruder[300:1500] = np.nan
    intruder[900, 0] = 4
    summary = measured(mouse({20: 0, 30: 50}, seconds=60), intruder)
    assert tuple(summary.loc[("mouse1 + mouse2", "rule_close"), ["covered_s", "total_s"]]) == (20, 10)
    moving = summary.xs("rule_moving", level="behaviour")
    assert moving["covered_s"].tolist() == [60, 20]
    assert moving["distance_cm"].tolist() == pytest.approx([50, 0], abs=0.1)


def test_a_lost_nose_stays_on_its_mouse(measured):
    """A nose that took the straight way across its gap would meet the object."""
    track = mouse({5: 0, 7: 20j, 9: 20 + 20j, 11: 20})
    track[150:330, 0] = np.nan
    assert measured(track, landmarks=[landmark("cup", 14)]).loc[("mouse1", "rule_near_cup"), "total_s"] == 0


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ("clos_cm = 3", "unknown key clos_cm"),
        ("close_cm = -1", "cannot be -1"),
        ('close_cm = "2,5"', "cannot be '2,5'"),
        ("close_cm = 3\nclose_body_lengths = 1", "the same limit"),
        ('preference = ["cup"]', "preference cannot be"),
        ('preference = ["cup", "cub"]', "'cub', which is no landmark"),
    ],
)
def test_unsound_rules_are_refused(measured, rules, cause):
    with pytest.raises(InputError, match=cause):
        measured(mouse(WALK), landmarks=[landmark("cup", 0)], rules=rules)


def test_a_data_set_s_limits_overrule_a_model_s_and_can_be_stored(tmp_path):
    model = Declarations(rules={"close_cm": 5, "near_cm": 2}, body_parts={"nose": "snoot"})
    both = with_model(Declarations(rules={"close_body_lengths": 2, "preference": ["a", "b"]}), model)
    assert both.rules == {"near_cm": 2, "close_body_lengths": 2, "preference": ["a", "b"]}
    write_declarations(tmp_path, both)
    assert read_declarations(tmp_path) == both


def test_export_needs_no_model_no_labels_and_no_torch(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_data(tmp_path / "data", mouse(WALK))
    script = "from lib.cli import main; import sys; sys.exit(main(sys.argv[1:]) or 'torch' in sys.modules)"
    command = ["-c", script, "export", "--data", "data", "--out", "results"]
    finish(start(*command, cwd=tmp_path, env={"PYTHONPATH": str(CHECKOUT)}))
    assert pd.read_csv("results/summary.csv")["behaviour"].tolist() == ["rule_moving", "rule_immobile"]
    assert "no column 'sex'" in refused(capsys, "export", "--data", "data", "--out", "results", "--by", "sex")


def test_five_rows_that_end_at_frame_twenty_million_cost_one_recording(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_data(tmp_path, mouse(WALK))
    points = {"video_frame": [0, 0, 0, 0, 19_999_999], "mouse_id": [1] * 5, "bodypart": [*PARTS, "nose"]}
    pq.write_table(pa.table(points | {"x": [90, 70, 50, 10, 90], "y": [5] * 5}), "test_tracking/lab/2.parquet")
    with (tmp_path / "test.csv").open("a", encoding="utf-8") as table:
        table.write("lab,2,30,10,\n")
    egogat("export", "--data", ".", "--out", "results", "--bin-seconds", 1)
    recordings = pd.read_csv("results/recordings.csv")
    assert recordings["source"].tolist() == ["rule", "none"] and "19,999,999" in recordings["warnings"][1]


def test_the_novel_object_study_gives_each_mouse_a_preference(shared):
    summary = make_tables(*from_data(shared / "novel_object", make_settings()), Options())["summary"]
    indices = summary.pivot_table("preference_index", "video_id", "source")
    assert indices["rule"].count() == 20 and indices["rule"].corr(indices["labels"]) > 0.7
