"""`review`, as a person uses it: in Chromium, against the command's own server."""

import json
import re
import shutil
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pandas as pd
import psutil
import pytest
from browser import PHONE, browse
from numbered_video import BITS, SQUARE, write_numbered
from pipeline import TINY, edit_table, egogat, refused, start, steps

from lib.data.video import Landmark
from lib.io.dataset import read_dataset
from lib.io.landmarks import write_landmarks
from lib.io.reviews import REVIEWS_FILE, read_decisions
from lib.pages.review import Review
from lib.pages.review_study import Study
from lib.work.folder import open_work

FPS, SECONDS = 30, 30
ODD_NAME = "=<b>nuzzle</b> 鼻"
SHIFT = 8
NUMBER_ON_SCREEN = f"""
    const {{ scale, x, y }} = viewer.view;
    const pen = viewer.canvas.getContext("2d");
    const bit = (i) => pen.getImageData(x + scale * {SQUARE} * (i + 0.5), y + scale * {SQUARE} / 2, 1, 1).data[0] > 127;
    const number = Array.from({{ length: {BITS} }}, (_, i) => bit(i) << i).reduce((a, b) => a + b);
    return [number, Number(texts("#now")[0].split("frame ")[1])];"""


@contextmanager
def serving(*arguments):
    """The address of a server, which ends as in a crash."""
    with start("-m", "lib", "review", *arguments) as process:
        try:
            printed = ""
            while not (found := re.search(r"http://127\.0\.0\.1:\d+/", printed)):
                line = process.stdout.readline()
                assert line, printed
                printed += line
            yield found[0]
        finally:
            process.kill()


def press(tab, *keys, modifiers=0):
    for key in keys:
        tab.press(key, modifiers)
    assert tab.run('await turn; return texts("#message")[0];') == ""


def click(tab, selector, *place):
    tab.click(selector, *place)
    press(tab)


def choose(tab, name, value):
    tab.run(f"await turn; const choice = byId({name!r}); choice.value = {value!r}; choice.onchange(); await turn;")


def go_to(tab, frame):
    press(tab, "ArrowRight")
    distance = frame - tab.run("return viewer.frame;")
    key = "ArrowRight" if distance > 0 else "ArrowLeft"
    press(tab, *[key] * (abs(distance) // 10), modifiers=SHIFT)
    press(tab, *[key] * (abs(distance) % 10))


def mark(tab, number, start, stop):
    go_to(tab, start)
    press(tab, "a", str(number))
    go_to(tab, stop - 1)
    press(tab, "o")


def drag(tab, start, stop):
    """Along the first lane, between these frames of the stretch."""
    box, first, last, origin = tab.run("""
        return [all("#lanes canvas")[0].getBoundingClientRect().toJSON(), viewer.from, viewer.to, draft.start];""")
    for kind, frame in {"mousePressed": start, "mouseMoved": stop, "mouseReleased": stop}.items():
        x = box["x"] + box["width"] * (origin + frame - first) / (last - first)
        tab.send("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, x=x, y=box["y"] + 5)
    press(tab)


def type_into(tab, form, text):
    tab.run(f'all("{form}")[0].open = true;')
    tab.click(f"{form} input")
    tab.send("Input.insertText", text=text)
    press(tab, "Enter")


@pytest.fixture
def unlabelled(small):
    """Three recordings without labels or whitelists. The first, of test.csv, has a video."""
    data = small / "data"
    shutil.rmtree(data / "train_annotation")
    pd.read_csv(data / "train.csv")[:2].assign(behaviors_labeled="").to_csv(data / "train.csv", index=False)
    edit_table(data / "test.csv", lambda table: table.insert(2, "video", "../cage.mp4"))
    write_numbered(small / "cage.mp4", "mpeg4", FPS * SECONDS, (320, 240), {"g": "25", "bf": "2"})
    pd.read_csv(data / "test.csv").assign(behaviors_labeled="").to_csv(data / "test.csv", index=False)
    return small


def test_a_study_is_labelled_from_nothing_corrected_retrained_and_exported(unlabelled):
    data, work, results = (unlabelled / name for name in ("data", "work", "results"))
    video = read_dataset(data).videos[-1].id
    with serving("--data", data, "--work", work) as address, browse(address) as tab:
        choose(tab, "list", "order")
        choose(tab, "list-recording", str(video))
        type_into(tab, "#new-behaviour", ODD_NAME)
        type_into(tab, "#new-behaviour", "chsae")
        press(tab, "u")
        type_into(tab, "#new-behaviour", "chase")
        press(tab, "s", "b")
        mark(tab, 1, 47, 133)
        assert tab.run(NUMBER_ON_SCREEN) == [132, 132]
        mark(tab, 1, 200, 260)
        press(tab, "2", "w")
        assert tab.run('return texts("#statement li, #absent").map((text) => text.normalize("NFKC"));') == [
            f"{ODD_NAME} mouse1 → mouse2, 0:01.6 to 0:04.4",
            "chase mouse2 → mouse1, 0:06.7 to 0:08.7",
            f"and no other {ODD_NAME}, chase by mouse1 or mouse2.",
        ]
        press(tab, "Enter", "n", "u")
        playing = [tab.run(f"await until(() => viewer.shown.frame > {f}); {NUMBER_ON_SCREEN}") for f in (265, 275)]
        assert all(picture == skeletons > 265 for picture, skeletons in playing)
        tab.run('byId("landmarks").open = true;')
        click(tab, "#picture")
        type_into(tab, "#landmarks", "cup")
    assert set(read_decisions(data / REVIEWS_FILE)["decision"]) == {1}
    assert read_dataset(data).videos[-1].landmarks == [Landmark("cup", [pytest.approx([160, 120], abs=1)])]
    others = [other.id for other in read_dataset(data).videos[:-1]]  # a model needs the landmarks that it learnt with
    write_landmarks(data / "landmarks.csv", {other: [Landmark("cup", [[160, 120]])] for other in others})

    egogat("preprocess", "--work", work, *TINY, *steps(20))
    with serving("--work", work) as address, browse(address) as tab:
        choose(tab, "list", "reviewed")
        press(tab, "ArrowDown", "x", "u", "ArrowUp")
        go_to(tab, 50)
        press(tab, "i", "Enter")
        click(tab, "#retrain")
        tab.press("n")
        assert "is being trained" in tab.run('await turn; return texts("#message")[0];')
        while tab.run('await wait(300); return byId("retrain").disabled;'):
            pass
        outcome = tab.run('return texts("#outcome, #log");')
        assert outcome[0].startswith("Held-out score: none before"), outcome
        choose(tab, "list", "instructive")
        assert tab.run("return draft.action;") in (ODD_NAME, "chase")
        tab.resize(PHONE)
        assert tab.overflowing() == []
        egogat("export", "--work", work, "--out", results)  # while the page is being served
    bouts = pd.read_csv(results / "bouts.csv").query("video_id == @video and start_frame < 300")
    bouts = bouts[~bouts["behaviour"].str.startswith("rule_")]
    found = bouts[["behaviour", "animal", "start_frame", "stop_frame"]].to_numpy().tolist()
    assert sorted(found) == [[f"'{ODD_NAME}", "mouse1", 50, 133], ["chase", "mouse2", 200, 260]]
    summary = pd.read_csv(results / "summary.csv").query("behaviour == 'chase'")
    assert summary.groupby("video_id")["covered_s"].min().tolist() == pytest.approx([SECONDS] * 3, abs=1)


@pytest.fixture(scope="module")
def served(trained, tmp_path_factory):
    project = shutil.copytree(trained, tmp_path_factory.mktemp("review") / "project")
    with serving("--work", project / "work") as address:
        yield project, address


def test_two_tabs_work_through_the_queue_and_the_errors(served):
    project, address = served
    score = json.loads(next((project / "work" / "runs").glob("*/run.json")).read_bytes())["score"]
    videos = read_dataset(project / "data").videos
    with browse(address) as tab:
        press(tab)
        assert f"held-out score {score:.3f}" in tab.run('return texts("#totals")[0];')
        shown = "return [recording.id, draft.start, draft.stop, inside().map(clipped)];"
        choose(tab, "list", "predicted")
        video, first, last, bouts = tab.run(shown)
        assert bouts
        lane = {"pair": [1, 2], "action": "sniff", "kind": "directed", "bouts": []}
        fields = {"video": video, "start": first, "stop": last, "isChosenByModel": True, "lanes": [lane]}
        assert post(address, "/api/decide", fields, Origin=address[:-1]).status == 200  # the other tab
        press(tab, "Enter")
        choose(tab, "list", "order")
        choose(tab, "list-recording", str(next(v.id for v in reversed(videos) if v.id != video)))
        assert tab.run(shown)[-1] == []
        drag(tab, 5, 20)
        drag(tab, 20, 28)
        _, origin, _, drawn = tab.run(shown)
        assert drawn == [[origin + 5, origin + 28]]
        press(tab, "n")
        choose(tab, "list", "reviewed")
        tab.run('list.items = [list.items[0]]; byId("list").value = "missed"; byId("list-action").value = "";')
        press(tab, "a")
        tab.press("Enter")  # the last of a list, which is then empty
        assert "is empty" in tab.run('await turn; return texts("#message")[0];')
        press(tab, "u")
    table = read_decisions(project / "data" / REVIEWS_FILE)
    assert table.groupby("decision")["chosen_by"].first().tolist() == ["model", "model", "person"]
    assert sorted(table.query("row == 'bout'")[["start_frame", "stop_frame"]].to_numpy().tolist()) == sorted(bouts)


def post(address, path, fields, method="POST", **headers):
    connection = HTTPConnection(urlsplit(address).netloc)
    connection.request(method, path, json.dumps(fields), headers)
    with connection.getresponse() as response:
        response.read()
    connection.close()
    return response


def test_only_the_page_itself_is_answered_and_no_file_by_name(served):
    project, address = served
    own, port = address[:-1], urlsplit(address).port
    assert post(address, "/api/overview", {}, Origin=own).status == 200
    for headers in ({}, {"Origin": "http://example.org"}, {"Origin": "null"}):
        assert post(address, "/api/overview", {}, **headers).status == 403
    renamed = {"Host": f"example.org:{port}", "Origin": f"http://example.org:{port}"}
    assert (
        post(address, "/api/overview", {}, **renamed).status == post(address, "/", {}, "GET", **renamed).status == 403
    )
    assert post(address, "/", {}, "GET").headers["X-Frame-Options"] == "DENY"
    assert post(address, "/train.csv", {}, "GET").status == post(address, "/api/answer", {}, Origin=own).status == 404
    by_name = {"video": str(project / "data" / "train.csv"), "start": 0, "stop": 1}
    assert post(address, "/api/pictures", by_name, Origin=own).status == 409


@pytest.fixture
def review(trained, tmp_path):
    """What answers the page, for a copy of a trained project."""
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    with open_work(tmp_path / "work") as work:
        return Review(lambda: Study(work), [])


def test_the_page_outlives_a_training_that_replaces_the_pose_and_holds_no_file_open(review, tmp_path):
    assert review.study.predictions and not [one for one in psutil.Process().open_files() if "/review/" in one.path]
    video = review.study.entries()[0].video.id
    before = review.poses(video, 0, 10)
    review.landmark(video, "cup", [[1, 2]], 0, isEverywhere=False)
    egogat("preprocess", "--work", tmp_path / "work")
    assert review.poses(video, 0, 10) == before and review.recording(video)["landmarks"][0]["isClicked"]

    (tmp_path / "data" / ".reviewed.lock").unlink(missing_ok=True)
    (tmp_path / "data" / ".reviewed.lock").mkdir()  # as in a folder that cannot be written
    answer = review.answer("undo", json.dumps({"number": 1, "video": video, "start": 0}).encode())
    assert answer.status_code == 409 and b".reviewed.lock" in answer.body


def test_another_data_set_cannot_take_over_a_work_folder(served, tmp_path, capsys):
    assert "would replace" in refused(capsys, "review", "--work", served[0] / "work", "--data", tmp_path)


def test_a_models_labels_stay_out_of_a_fair_draft(small):
    pd.read_csv("data/train.csv").assign(labels_made_by="model").to_csv("data/train.csv", index=False)
    with open_work(small / "work", small / "data", create=True) as work:
        study = Study(work)
    lanes = Review(lambda: study, []).recording(study.entries()[0].video.id)["lanes"]
    assert not any(lane["labels"] or lane["watched"] for lane in lanes)
    assert any(lane["predicted"] for lane in lanes)
