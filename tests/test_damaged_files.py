"""Every parser on files that are cut short or altered: a clear error or a sound result, never a traceback."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lab_samples import (
    BENTO,
    BORIS_OLD,
    BOUTS,
    CALTECH,
    boris,
    boris_project,
    dlc_frame,
    simba_csv,
    sleap_csv,
    walk,
    write_analysis,
    write_slp,
)

from lib.errors import InputError
from lib.importing.table import read_import_table
from lib.io.declarations import read_declarations
from lib.io.formats import read_labels, read_pose
from lib.stages import check

pytestmark = pytest.mark.filterwarnings("ignore:serializing objects with pickle")  # pandas, writing the samples

POINTS = walk(4)
POSE_TEXTS = {"deeplabcut": dlc_frame(POINTS).to_csv(lineterminator="\n"), "sleap": sleap_csv(POINTS)}
SIMBA = {"simba": simba_csv(POINTS)}
LABEL_TEXTS = {
    "boris tabular": BORIS_OLD,
    "boris aggregated": boris([("resident", "sniff", 1, 2.5), ("intruder", "rear", 2, 13.25)]),
    "boris project": boris_project([(1, "resident", "sniff"), (2.5, "resident", "sniff"), (3, "", "squeak")]),
    "bento": BENTO,
    "caltech": CALTECH,
    "bouts": BOUTS,
}
TABLE = "pose,fps,px_per_cm,window_start_s,mouse1_id\nfile,29.97,9.2,0:02,m1\nfile,30,,,m2\n"
TOML = 'self = ["rear"]\nmin_likelihood = 0.1\n[body_parts]\ntail_base = "rump"\n'
JUNK = ["", *',;"\n\t\0-.:|>é', "nan", "inf", "1e999", "1e39", "1000000000000", "9" * 5000, "-1", "x", "START", "S3:"]
EDITS = st.lists(st.tuples(st.integers(0, 9999), st.sampled_from([0, 1, 3, 40]), st.sampled_from(JUNK)), max_size=3)
HDF5_WRITERS = {
    "table": lambda path: dlc_frame(POINTS).to_hdf(path, key="df_with_missing", format="table"),
    "fixed": lambda path: dlc_frame(POINTS).to_hdf(path, key="tracks"),
    "analysis": lambda path: write_analysis(path, POINTS),
    "slp": lambda path: write_slp(path, POINTS),
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged") / "file"


@pytest.fixture(scope="module")
def hdf5_bytes(path):
    for name, write in HDF5_WRITERS.items():
        write(path.with_name(name))
    return {name: path.with_name(name).read_bytes() for name in HDF5_WRITERS}


def edited(text, edits):
    for place, length, junk in edits:
        start = place % (len(text) + 1)
        text = text[:start] + junk + text[start + length :]
    return text.encode()


def read_or_none(read, path, content):
    path.write_bytes(content)
    try:
        return read(path)
    except InputError as error:
        assert error.cause and error.remedy
        return None


@pytest.mark.parametrize("name", [*POSE_TEXTS, *SIMBA, *LABEL_TEXTS])
@settings(max_examples=100)
@given(edits=EDITS)
def test_altered_text_is_checked_or_refused(path, name, edits):
    content = edited((POSE_TEXTS | SIMBA | LABEL_TEXTS)[name], edits)
    read_or_none(lambda path: check.run(path, as_json=True), path, content)
    for labels in read_or_none(read_labels, path, content) or []:
        assert all(bout.behaviour and abs(bout.start) < 1e9 and bout.start <= bout.stop < 1e9 for bout in labels.bouts)


@settings(max_examples=100)
@given(edits=EDITS)
def test_an_altered_import_table_is_sound_or_refused(path, edits):
    for row in read_or_none(read_import_table, path, edited(TABLE, edits)) or []:
        assert 1 <= row.fps <= 2000 and row.pose.is_file()


@given(edits=EDITS)
def test_altered_declarations_are_sound_or_refused(path, edits):
    toml = path.parent / "toml" / "dataset.toml"
    toml.parent.mkdir(exist_ok=True)
    found = read_or_none(lambda toml: read_declarations(toml.parent), toml, edited(TOML, edits))
    assert found is None or 0 <= (found.min_likelihood or 0) <= 1


@pytest.mark.parametrize("name", POSE_TEXTS)
def test_pose_text_cut_inside_a_row_is_refused(path, name):
    """Only a cut in a row's last cell, a likelihood, leaves what could be a whole file."""
    text = POSE_TEXTS[name]
    for size in range(0, len(text), 3):
        if tracks := read_or_none(read_pose, path, text[:size].encode()):
            assert text[size - 1] == "\n" or "," not in text[size:].split("\n")[0]
            seen = ~np.isnan(tracks.xy)
            np.testing.assert_allclose(tracks.xy[seen], POINTS[: len(seen), : seen.shape[1], :, :2][seen], rtol=1e-6)


@pytest.mark.parametrize("name", LABEL_TEXTS)
def test_cut_labels_never_give_another_bout(path, name):
    text = LABEL_TEXTS[name]
    (whole,) = read_or_none(read_labels, path, text.encode())
    for size in range(len(text)):
        if name == "bouts" and "," not in text[size:].split("\n")[0]:
            continue  # a shorter last number is a number too, and a typed table need not end its last line
        for labels in read_or_none(read_labels, path, text[:size].encode()) or []:
            assert set(labels.bouts) <= set(whole.bouts), text[:size]


@pytest.mark.parametrize("name", HDF5_WRITERS)
@settings(max_examples=15)
@given(share=st.floats(0, 0.999))
def test_cut_hdf5_is_refused(path, hdf5_bytes, name, share):
    content = hdf5_bytes[name]
    tracks = read_or_none(read_pose, path, content[: int(share * len(content))])
    assert tracks is None or np.allclose(tracks.xy, POINTS[..., :2])  # a file may end in padding
