import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lab_samples import BENTO, BORIS_OLD, BOUTS, CALTECH, boris, boris_project, write_workbook

from lib.data.labels import Clock, Event, Labels
from lib.errors import InputError
from lib.io.bento import write_bento
from lib.io.boris import write_boris, write_boris_project
from lib.io.formats import read_labels

OLD_FRAMES = [("sniff", 30, 60), ("sniff", 45, 105)]
BENTO_FRAMES = [("sniff", 30, 60), ("sniff", 100, 101), ("attack", 44, 90)]
OLD_AGGREGATED = """Observation id\tMedia file\tTotal length\tFPS\tSubject\tBehavior\tBehavior type\tStart (s)\tStop (s)
day 1\ta.avi\t10.000\t30.0\tresident\tsniff\tSTATE\t1.000\t2.000
"""


def read(text, folder):
    (folder / "labels.txt").write_text(text, encoding="utf-8")
    return read_labels(folder / "labels.txt")


def frames(labels, fps=30):
    return [(bout.behaviour, *labels.clock.frames(bout.start, bout.stop, fps)) for bout in labels.bouts]


def bento_in_seconds(*rows):
    return BENTO.replace("31\t60\t30", rows[0]).replace("101\t101\t1", rows[1]).replace("45\t90\t46", rows[2])


TOGGLES = [(3, "resident", "sniff"), (3.5, "intruder", "sniff"), (4, "resident", "sniff"), (4.25, "", "squeak")]
TOGGLES += [(5.5, "intruder", "sniff")]
NOON = 1_700_000_000
DATED = {"media_creation_date_as_offset": True, "media": {"media_creation_time": {"cage1.mp4": NOON + 2}}}
PYTHON_BENTO = bento_in_seconds("1\t2\t1", "3.3333\t3.3667\t0.0333", "1.4667\t3\t1.5333")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (BORIS_OLD, OLD_FRAMES),
        (BORIS_OLD.replace(",", ";").replace(".", ","), OLD_FRAMES),
        (BORIS_OLD.replace("sniff,STOP", "SNIFF,stop").replace(" (s)", "\uff08s\uff09"), OLD_FRAMES),
        (BENTO.replace(" ", "\xa0").replace("file\n", "file of cage A\n"), BENTO_FRAMES),
        (OLD_AGGREGATED, [("sniff", 30, 60)]),
        (CALTECH, [("sniff", 30, 60), ("attack", 44, 90)]),
        (BENTO, BENTO_FRAMES),
        (bento_in_seconds("1.0333\t2\t9", "3.3667\t3.3667\t9", "1.5\t3\t9"), BENTO_FRAMES),
        (PYTHON_BENTO.replace("annotation file", "annotation file v2"), BENTO_FRAMES),
        (PYTHON_BENTO.replace("of channels", "of Channels"), BENTO_FRAMES),
        (BOUTS, [("sniff", 30, 60), ("rear", 45, 98), ("sniff", 135, 150)]),
        ("Behavior;Start (s);End (s)\nsniff;0:01;1:00,5\n", [("sniff", 30, 1815)]),
        ("agent_id,target_id,action,start_frame,stop_frame\n1,2,sniff,30,60\n", [("sniff", 30, 60)]),
        (boris_project(TOGGLES, **{"time offset": 2}), OLD_FRAMES),
        (boris_project([(NOON + time, *rest) for time, *rest in TOGGLES], **DATED), OLD_FRAMES),
        (BENTO[: BENTO.index("Ch2--")], BENTO_FRAMES[:2]),
    ],
    ids=range(16),
)
def test_each_clock_gives_the_right_frames(tmp_path, text, expected):
    (labels,) = read(text, tmp_path)
    assert frames(labels) == expected


def test_boris_pairs_by_modifier_and_across_a_shared_moment(tmp_path):
    rows = ["1,a,START", "2,b,START", "3,b,STOP", "4,a,START", "4,a,STOP", "5,a,STOP"]
    text = "Behavior,Time,Modifier #1,Behavior type\n" + "".join(f"sniff,{row}\n" for row in rows)
    assert frames(read(text, tmp_path)[0], fps=1) == [("sniff", 1, 4), ("sniff", 2, 3), ("sniff", 4, 5)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (BORIS_OLD.replace("intruder,sniff,STOP", "intruder,sniff,START"), "line 8: sniff has a START with no STOP"),
        (BORIS_OLD.replace("resident,sniff,START", "resident,sniff,POINT"), "line 9: sniff has a STOP with no START"),
        (OLD_AGGREGATED.replace("2.000", "UNPAIRED"), "START with no STOP"),
        (CALTECH.replace("        31       60     sniff\n", ""), "starts at 61, but the one before ends at 30"),
        (CALTECH[: CALTECH.rindex("        91")], "end on different frames"),
        (BENTO[: BENTO.index("mount")], "ends in its header"),
        (BENTO.replace("45\t90", "45\t1000000000000"), "past the limit"),
        (BOUTS.replace("3.25", "1.25"), "line 3: rear stops at 1.25, before it starts"),
        (BOUTS.replace("_s", ""), "say their unit"),
        (BOUTS.replace("_s", "_frame"), "not whole frames"),
        ("nothing of use\n", "BORIS events"),
        (boris_project(TOGGLES[:-1]), "'day 1', event 2: sniff has a START with no STOP"),
        (boris_project(TOGGLES)[:-9], "BORIS project that is damaged"),
        (boris_project(TOGGLES, type="IMAGES"), "is of images"),
        ("Observation type,Behavior,Behavior type,Start (s),Stop (s)\nFrom pictures,sniff,STATE,NA,NA\n", "of images"),
        (boris([("resident", "sniff", NOON + 1, NOON + 2)]), "creation date"),
        (OLD_AGGREGATED + "\ta.avi\t10\t30\tresident\tsniff\tSTATE\t3\t4\n", "line 3 has no Observation id"),
    ],
    ids=range(17),
)
def test_bad_labels_name_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text, tmp_path)


def test_each_sheet_of_a_workbook_is_read(tmp_path):
    write_workbook(tmp_path / "book.xlsx", notes="scored in May", cage1=BOUTS, cage2=BOUTS.replace("1.0", "0.5"))
    first, second = read_labels(tmp_path / "book.xlsx")
    assert (first.name, frames(first)[0]) == ("cage1", ("sniff", 30, 60))
    assert (second.name, frames(second)[0]) == ("cage2", ("sniff", 15, 60))
    write_workbook(tmp_path / "boris.xlsx", events=BORIS_OLD)
    assert frames(read_labels(tmp_path / "boris.xlsx")[0]) == OLD_FRAMES


def test_bento_files_suit_their_programs(tmp_path):
    bouts = [Event("side by side", 0, 5, "mouse1"), Event("2 paws", 10, 20, "mouse1", "mouse2")]
    for for_python, row in ((False, "11\t20\t10"), (True, "10\t19\t10")):
        write_bento(tmp_path / "out.annot", Labels.of_frames("cage", bouts, 30, 300), for_python)
        text = (tmp_path / "out.annot").read_text(encoding="utf-8")
        channels, behaviours = (block.split("\n") for block in re.findall(r"List of \w+:\n(.*?)\n\n", text, re.S))
        assert (channels, behaviours) == (["mouse1_to_mouse2", "mouse1"], ["side_by_side", "x2_paws"])
        assert row in text.split("\n")


BOUT = st.builds(
    lambda behaviour, start, length, pair: Event(behaviour, start, start + length, *pair),
    st.sampled_from(["sniff", "side by side", "rear, supported", "näher", "=1+1", "a;b", 'the "dance"', "12"]),
    st.integers(0, 3000).map(lambda start: start * 1000),
    st.integers(1, 500),
    st.sampled_from([("resident", "intruder"), ("Maus ä", ""), ("", "")]),
)


@given(
    st.lists(BOUT, min_size=1, max_size=8, unique_by=lambda bout: bout.start // 1000),
    st.sampled_from([10, 23.976, 25, 29.97, 30000 / 1001, 120, 1000]),
)
def test_written_labels_read_back_to_the_same_frames(tmp_path_factory, bouts, fps):
    folder, labels = tmp_path_factory.getbasetemp(), Labels.of_frames("cage 1.2", bouts, fps, 3_000_500)
    write_bento(folder / "out.annot", labels)
    write_boris(folder / "out.csv", [labels])
    write_bento(folder / "python.annot", labels, for_python=True)
    write_boris_project(folder / "out.boris", [labels])
    for name, nobody in (("out.annot", "Ch1"), ("python.annot", "Ch1"), ("out.csv", ""), ("out.boris", "")):
        (back,) = read_labels(folder / name)
        found = [(*bout, event.subject, event.target) for bout, event in zip(frames(back, fps), back.bouts)]
        assert sorted(found) == sorted((b.behaviour, b.start, b.stop, b.subject or nobody, b.target) for b in bouts)
        assert back.fps == pytest.approx(fps)


def test_bento_keeps_the_span_that_was_scored(tmp_path):
    labels = Labels.of_frames("late", [Event("sniff", 100, 130)], 30, 300)
    write_bento(tmp_path / "out.annot", replace(labels, span=(100, 250, Clock.FRAMES)))
    (back,) = read_labels(tmp_path / "out.annot")
    start, stop, clock = back.span
    assert (clock.frames(start, stop, 30), frames(back)) == ((100, 250), [("sniff", 100, 130)])


def test_a_recording_without_bouts_can_be_written(tmp_path):
    labels = Labels.of_frames("quiet", [], 30, 300, ["sniff"])
    write_bento(tmp_path / "out.annot", labels)
    write_boris(tmp_path / "out.csv", [labels])
    (back,) = read_labels(tmp_path / "out.annot")
    assert (back.bouts, back.behaviours, read_labels(tmp_path / "out.csv")) == ([], ["sniff"], [])
