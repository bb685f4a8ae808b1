"""The discover command, on simulated mice."""

import base64
import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from browser import PHONE, browse
from pipeline import TINY, edit_parquet, edit_table, egogat, refused, snapshot, steps

from lib.data.recording import Recording
from lib.discovery.model import MODEL_FILE, read_discovery
from lib.discovery.windows import encounters
from lib.io.tensors import read_tensors, write_tensors
from lib.pages import atlas
from lib.simulate.labs import Lab
from lib.stages.discover import FIT_CODE
from lib.stages.simulate import write_labs
from lib.work.keys import NOT_RESULTS, reachable_code

PARTS = ("nose", "neck", "tail_base")  # neither ears nor sides
QUICK = ["--set=epochs=1", "--set=epoch_steps=5", "--set=rounds=1", "--set=round_epochs=1"]
SMALL = [*QUICK, "--set=units=6", "--set=clusters=4"]
RELEASED = Path(__file__).parent / "discovery_format_1"
MARKUP = "<img src=x onerror=alert(1)>"


def prepared(folder, *labs, edit=lambda data: None):
    write_labs(folder / "data", labs)
    edit(folder / "data")
    egogat("preprocess", "--data", folder / "data", "--work", folder / "work", "--set=workers=1")
    return folder / "work"


def summary_of(out):
    return json.loads((out / "summary.json").read_bytes())


def labels_of(out):
    return pd.read_parquet(out / "labels.parquet")


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    """One proper run, with the real map."""
    folder = tmp_path_factory.mktemp("found")

    def add_groups(data):
        edit_table(data / "train.csv", lambda table: table.insert(0, "group", [MARKUP, "_control"] * 4))

    work = prepared(folder, Lab("Sim", PARTS), edit=add_groups)
    settings = ["--set=epochs=5", "--set=clusters=16", "--set=rounds=2", "--set=round_epochs=1", "--set=batch=24"]
    egogat("discover", "--work", work, "--out", folder / "out", *settings, "--set=seeds=2")
    return folder


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A work folder with three mice at 25 fps, and an analysis window."""

    def add_window(data):
        edit_table(data / "train.csv", lambda table: table.insert(0, "window_start_frame", 50))

    lab = Lab("Trio", PARTS, fps=25.0, mice=3, videos=3, seconds=40)
    return prepared(tmp_path_factory.mktemp("small"), lab, edit=add_window)


@pytest.fixture
def discover(small, tmp_path, monkeypatch):
    """The command up to its settings, for the small data set; with a small map, which is quick."""
    monkeypatch.setattr(atlas, "MAP_CLIPS", 30)
    return ["discover", "--work", small, "--out", tmp_path / "out"]


def test_chasing_and_being_chased_are_a_reciprocal_pair(found):
    labels, mirror = labels_of(found / "out"), summary_of(found / "out")["mirror"]
    cluster = labels.set_index(["video_id", "agent_id", "video_frame"])["cluster"].sort_index()
    chasing, chased = [], []
    for path in (found / "data").glob("train_annotation/*/*"):
        for bout in pd.read_parquet(path).query("action == 'chase'").itertuples():
            chasing += cluster[int(path.stem), bout.agent_id].iloc[bout.start_frame : bout.stop_frame].tolist()
            chased += cluster[int(path.stem), bout.target_id].iloc[bout.start_frame : bout.stop_frame].tolist()
    chaser, fleer = (pd.Series(frames).mode()[0] for frames in (chasing, chased))
    assert 0 < chaser != fleer == mirror[chaser - 1]
    assert chasing.count(chaser) > 0.4 * len(chasing) and chased.count(chaser) < 0.05 * len(chased)


def test_labels_and_summary_agree(found):
    labels, summary = labels_of(found / "out"), summary_of(found / "out")
    assert len(labels) == 10 * 2 * 2700 and not labels.duplicated(["video_id", "agent_id", "video_frame"]).any()
    has_class = labels["cluster"] > 0
    assert labels["confidence"].between(0, 1).all() and ((labels["confidence"] > 0) == has_class).all()
    assert np.bincount(labels["cluster"][has_class])[1:] / 30 == pytest.approx(summary["seconds"], abs=1e-3)
    own, other = (labels["cluster"][labels["agent_id"] == mouse].to_numpy() for mouse in (1, 2))
    mirrored = (own > 0) & (np.array([0, *summary["mirror"]])[own.clip(0)] == other)
    assert (labels["mirrored"][labels["agent_id"] == 2] == mirrored).all() and 0.6 < mirrored[own > 0].mean() < 1
    fitting = summary["fitting"]
    assert summary["measured_on"] == "recordings left out of fitting" and summary["coverage"] > 0.95
    assert summary["consistency"] == fitting["rounds"][2]["consistency"] and summary["nmi"] > 0.2
    assert 0.3 < fitting["second_seed"]["agreement"]["nmi"] < 1
    assert {row["on"] for row in fitting["baselines"]} == {"32 features", "same inputs"}
    assert fitting["windows"]["recordings"] == 7 and summary["groups"]["_control"]["recordings"] == 4


@pytest.fixture(scope="module")
def named_atlas(found):
    out = shutil.copytree(found / "out", found / "named")
    (out / "names.csv").write_text(f"class,name\n1,{MARKUP}\n2,near\n3,Near\n", encoding="utf-8")
    egogat("discover", "--work", found / "work", "--out", out)
    with browse(out / "atlas.html") as tab:
        tab.run("await loopsAreReady;")
        yield tab


def test_the_atlas_shows_names_merges_drops_and_scored_behaviours(named_atlas, found):
    tab, summary = named_atlas, summary_of(found / "out")
    assert tab.run('return texts("#class-1 h3")') == [f"Class 1: {MARKUP}"]
    fates = ["kept", "merged with 3", "merged with 2", "dropped"]
    assert tab.run('return texts(".fate").slice(0, 4)') == [f"This class is {fate}." for fate in fates]
    assert tab.run('return texts("#behaviours td:not(.number)").slice(0, 5)') == [
        MARKUP,
        "1",
        "near",
        "2, 3",
        "(dropped)",
    ]
    top = dict(
        tab.run(
            'return all("#top-classes tr:has(td)").map((row) => [row.cells[0].innerText, row.querySelector("a").hash])'
        )
    )
    assert top == {action: f"#class-{np.argmax(frames) + 1}" for action, frames in summary["actions"].items()}
    lost = tab.run("return texts(\"#overview td[data-label='points lost']\")")
    assert lost == [f"{share:.0%}" for share in summary["lost_share"]] and 0 < max(summary["lost_share"]) < 0.5
    assert tab.run('return all("a[href^=\'#\']").every((link) => document.querySelector(link.getAttribute("href")))')
    bars = tab.run('return all(".class").map((one) => one.querySelectorAll(".profile i").length)')
    assert bars == [32] * summary["classes"]


def test_the_map_hides_no_number_and_leads_to_a_class_and_its_clips(named_atlas):
    tab = named_atlas
    assert tab.run("""
        classMap.scrollIntoView();
        return all(".tag").every((tag) => {
          const { left, right, top, bottom } = tag.getBoundingClientRect();
          const corners = [[left + 4, top + 4], [right - 4, bottom - 4], [left + 4, bottom - 4], [right - 4, top + 4]];
          return corners.every((corner) => tag.contains(document.elementFromPoint(...corner)));
        });""")
    tab.click('.tag[href="#class-4"]')
    assert tab.run("return location.hash") == "#class-4"
    tab.click("#class-4 .loop")
    first, start, stop, last = tab.run("""
        await until(() => largePlayer.excerpt);
        const { from, mark, to } = largePlayer.excerpt;
        return [from, ...mark, to];""")
    assert stop - start == pytest.approx(0.8) and first <= start and stop < last
    tab.press("Escape")


def test_saved_figures_are_vectors_with_their_keys(named_atlas):
    saved = named_atlas.run('return Object.fromEntries(all(".save").map((link) => [link.download, link.href]))')
    assert "circle" in saved.pop("Clips by class.svg")
    svgs = {name: base64.b64decode(url.partition(",")[2]).decode() for name, url in saved.items()}
    assert len(svgs) == 4 and not any("<image" in svg for svg in svgs.values())
    assert "_control (n = 4)" in svgs.pop("Usage by group.svg")
    assert all("share of the row" in svg for svg in svgs.values())


def test_the_atlas_fits_a_phone_and_paper(named_atlas):
    tab = named_atlas
    tab.resize(PHONE)
    assert tab.overflowing() == []
    assert tab.run('return all(".tag text")[0].getBoundingClientRect().height') >= 11
    tab.as_printed()
    assert tab.overflowing() == []
    assert tab.run('return all(".loop canvas").every(inked)')
    assert tab.run('return getComputedStyle(all(".profile i")[0]).printColorAdjust') == "exact"


def test_the_key_of_a_fit_covers_the_training_loop_and_not_the_atlas():
    reached = reachable_code(FIT_CODE, NOT_RESULTS)
    assert "training.loop.fit" in reached and not any(name.startswith("pages") for name in reached)


def test_files_that_discover_did_not_write_stay(discover, tmp_path, capsys):
    out = shutil.copytree(RELEASED, tmp_path / "out")  # as the first release left it: with no record of its files
    (out / "bouts.csv").write_text("mine", encoding="utf-8")
    (out / "usage.csv").write_text("with my notes", encoding="utf-8")
    (out / "names.csv").write_text("class,name,note\n1,,unsure\n", encoding="utf-8")
    egogat(*discover, "--set=clusters=6")  # as it was fitted, though other defaults have changed since
    assert read_discovery(out).model.identity == read_discovery(RELEASED).model.identity
    assert summary_of(out)["measured_on"] == "all these recordings"
    (out / "names.csv").write_text("class,name\n1,near\n", encoding="utf-8")
    assert "did not write it" in refused(capsys, *discover)
    assert [(out / name).read_text() for name in ("bouts.csv", "usage.edited1.csv")] == ["mine", "with my notes"]
    (out / "bouts.csv").unlink()
    egogat(*discover)
    (out / "bouts.csv").write_text("corrected", encoding="utf-8")
    (out / "names.csv").write_text("class,name\n", encoding="utf-8")
    egogat(*discover)
    assert (out / "bouts.edited1.csv").read_text() == "corrected" and not (out / "bouts.csv").exists()


def test_neither_labels_nor_test_videos_touch_the_fit(discover, small, tmp_path):
    egogat(*discover, *SMALL)
    data = shutil.copytree(small.parent / "data", tmp_path / "data")
    shutil.rmtree(data / "train_annotation")
    edit_parquet(next(data.glob("test_tracking/*/*")), lambda points: points.assign(x=points["x"] * 1.3))
    egogat("preprocess", "--data", data, "--work", tmp_path / "work")
    egogat("discover", "--work", tmp_path / "work", "--out", tmp_path / "blind", *SMALL)
    assert read_discovery(tmp_path / "blind").model.identity == read_discovery(tmp_path / "out").model.identity
    assert summary_of(tmp_path / "blind")["nmi"] is None
    with browse(tmp_path / "blind" / "atlas.html", PHONE) as tab:
        text = tab.run("return document.body.innerText")
        assert "No class has a name yet" in text and "give them the same name" in text and tab.overflowing() == []
    assert not any(words in text for words in ("NMI", "Scored", "Groups", "is dropped"))


def test_a_rerun_keeps_edited_names_and_their_classes(discover, tmp_path, capsys):
    out = tmp_path / "out"
    egogat(*discover, *SMALL)
    first, files = read_discovery(out).model.identity, snapshot(out)
    egogat(*discover, *SMALL)
    assert snapshot(out) == files
    egogat(*discover, *SMALL, "--seed=1")
    second = read_discovery(out).model.identity
    assert second != first
    edited = "\ufeffClass;Name;notes\r\n1;;ask about this one\r\n".encode()
    (out / "names.csv").write_bytes(edited)
    egogat(*discover, *SMALL, "--seed=1")
    assert "was edited" in refused(capsys, *discover, *SMALL, "--seed=2")
    assert "was edited" in refused(capsys, *discover, "--model", RELEASED)
    assert "names no class" in refused(capsys, *discover, "--export", tmp_path / "new")
    assert (out / "names.csv").read_bytes() == edited and read_discovery(out).model.identity == second
    faults = {"99,a": "no class 99", "1,a\n1,b": "listed twice", "one,a": "not a number", "1,Merge with 2": "same name"}
    for text, cause in faults.items():
        (out / "names.csv").write_text(f"class,name\n{text}\n", encoding="utf-8")
        assert cause in refused(capsys, *discover)


def test_named_classes_export_and_train(discover, small, tmp_path, capsys):
    out, data = tmp_path / "out", tmp_path / "named"
    egogat(*discover, "--model", RELEASED)
    (out / "names.csv").write_text('class,name\n1,"near, calm"\n2,"Near,  calm"\n3,drop\n4,=fast\n', encoding="utf-8")
    egogat(*discover, "--export", data)
    labels, bouts = labels_of(out), pd.read_csv(out / "bouts.csv")
    assert sorted(labels.groupby("video_id")["video_frame"].min()) == [0, 50, 50, 50]
    keys = ["video_id", "agent_id", "target_id"]
    for action, numbers in {"near, calm": [1, 2], "'=fast": [4]}.items():
        own = bouts.loc[bouts["action"] == action, [*keys, "start_frame", "stop_frame"]].to_numpy().tolist()
        frames = {(*key, frame) for *key, start, stop in own for frame in range(start, stop)}
        assert frames == set(map(tuple, labels.loc[labels["cluster"].isin(numbers), [*keys, "video_frame"]].to_numpy()))
    assert bouts["action"].nunique() == 2 and set(bouts["source"]) == {"model"}

    egogat("run", "--data", data, "--work", tmp_path / "work", "--out", tmp_path / "submission.csv", *TINY, *steps(2))
    entries = json.loads((tmp_path / "work" / "catalogue.json").read_bytes())["entries"]
    for entry in entries[:3]:
        assert entry["video"]["is_model_labelled"]
        assert len(entry["bouts"]) == (bouts["video_id"] == entry["video"]["id"]).sum()
    assert "in use" in refused(capsys, *discover, "--export", small.parent / "data")

    egogat(*discover[:-1], tmp_path / "again", "--model", out)
    assert (tmp_path / "again" / "bouts.csv").read_bytes() == (out / "bouts.csv").read_bytes()
    for folder, typed, name in ((out, "renamed", "renamed"), (tmp_path / "again", "own", "own")):
        (folder / "names.csv").write_text(f"class,name\n1,{typed}\n", encoding="utf-8")
        egogat(*discover[:-1], tmp_path / "again", "--model", out)
        assert set(pd.read_csv(tmp_path / "again" / "bouts.csv")["action"]) == {name}


def test_only_test_videos_with_a_lost_animal(discover, tmp_path, capsys):
    def without_labels(data):
        table = pd.read_csv(data / "train.csv").assign(behaviors_labeled="")
        table.to_csv(data / "test.csv", index=False)
        table[:0].to_csv(data / "train.csv", index=False)
        shutil.rmtree(data / "test_tracking")
        (data / "train_tracking").rename(data / "test_tracking")
        for path in data.glob("test_tracking/*/*"):
            edit_parquet(path, lambda points: points.query("mouse_id == 1 or not 300 <= video_frame < 500"))
        (data / "reviewed_landmarks.csv").write_text(f"video_id,name,x,y\n{table['video_id'][0]},cup,1,2\n")

    out, work = tmp_path / "out", prepared(tmp_path, Lab("Sim", PARTS, videos=3, seconds=60), edit=without_labels)
    egogat("discover", "--work", work, "--out", out, *SMALL, "--recipe=published", "--set=max_windows=60")
    assert "fitting on 120 clips" in capsys.readouterr().out
    labels = labels_of(out)
    assert labels["video_id"].nunique() == 3 and (labels.query("300 <= video_frame < 500")["cluster"] == -1).all()
    (out / "names.csv").write_text("class,name\n1,first\n", encoding="utf-8")
    egogat("discover", "--work", work, "--out", out, "--export", tmp_path / "named")
    scored = pd.read_csv(tmp_path / "named" / "scored.csv")
    assert scored["video_id"].nunique() == 3 and scored.query("start_frame < 500 and stop_frame > 300").empty
    assert len(pd.read_csv(tmp_path / "named" / "train.csv")) == 3
    assert pd.read_csv(tmp_path / "named" / "landmarks.csv")["name"].tolist() == ["cup"]


def test_a_released_model_still_gives_the_same_classes():
    """`expected.npz` holds two animals' pose, and the labels that the release which saved the model gave them."""
    model, expected = read_discovery(RELEASED).model, np.load(RELEASED / "expected.npz")
    recording = Recording(expected["pose"], expected["seen"], np.zeros(9, bool), 25.0, [1, 2], 8.0)
    whole = 0, len(recording.pose)
    cluster, confidence = model.label(next(encounters(recording, whole, lambda pair: np.array([whole]), model.recipe)))
    np.testing.assert_array_equal(cluster, expected["cluster"])
    np.testing.assert_allclose(confidence, expected["confidence"], atol=1e-3)


def test_refusals(discover, tmp_path, capsys):
    assert "no such setting" in refused(capsys, *discover, "--set=width=3")
    assert "whole number" in refused(capsys, *discover, "--set=clusters=1.5")
    assert "fixes the recipe" in refused(capsys, *discover, "--model", RELEASED, "--seed=1")
    assert "no such file" in refused(capsys, *discover, "--model", tmp_path)
    tensors, facts = read_tensors(RELEASED / MODEL_FILE)
    for change, cause in (
        ({"format": 99}, "format 99"),
        ({"mirror": [1]}, "is damaged"),
        ({"inputs": ["smell"]}, "smell"),
    ):
        write_tensors(tmp_path / MODEL_FILE, tensors, facts | change)
        assert cause in refused(capsys, *discover, "--model", tmp_path)
    for name, lab, cause in (("alone", {"mice": 1}, "two animals"), ("brief", {"seconds": 10}, "50 are needed")):
        work = prepared(tmp_path / name, Lab("Sim", PARTS, videos=2, **lab))
        assert cause in refused(capsys, "discover", "--work", work, "--out", tmp_path / "out")
    work = prepared(tmp_path / "instant", Lab("Sim", PARTS, videos=1, seconds=0.5))
    remedy = refused(capsys, "discover", "--work", work, "--out", tmp_path / "out").partition(" -m lib ")[2]
    egogat(*shlex.split(remedy))
    assert not (tmp_path / "out").exists()
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "names.csv").write_text("someone else's", encoding="utf-8")
    assert "is there already" in refused(capsys, *discover)
