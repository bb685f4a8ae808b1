"""`export` as a lab runs it: after `import`, and with a model."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lab_samples import dlc_frame, walk
from pipeline import egogat

from lib.io.formats import read_labels


def exported(*options, name="summary"):
    egogat("export", "--data", "data", "--out", "results", "--set=workers=1", *options)
    return pd.read_csv(f"results/{name}.csv", keep_default_na=False, na_values="NA")


def write(name, *lines):
    Path(name).write_text("\n".join(lines) + "\n", encoding="utf-8")


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def attacks():
    """The first animal attacks for 7.6 s in two recordings, in which the tracker gave it different names."""
    for number, name in enumerate(["a", "b", "c"]):
        dlc_frame(walk(seed=number), animals=("ind1", "ind2")).to_csv(f"{name}.csv")
    header = "recording,subject,behaviour,start_s,stop_s"
    write("labels.csv", header, "a,mouse1,attack,1,8.6", "b,mouse1,attack,1,8.6", "c,mouse2,attack,1,2")
    rows = ["a.csv,30,labels.csv,ind1,x", "b.csv,30,labels.csv,ind2,x", "c.csv,30,labels.csv,ind1,y"]
    write("table.csv", "pose,fps,labels,mouse1_track,group", *rows)
    write("dataset.toml", 'directed = ["attack"]')
    egogat("import", "table.csv", "--out", "data")


def test_animals_are_pooled_by_the_table_and_one_without_a_bout_has_0(attacks):
    groups = exported(name="groups").query("behaviour == 'attack' and group == 'x'")
    assert groups[["animal", "animals", "total_s_mean"]].to_numpy().tolist() == [["mouse1", 2, 7.6], ["mouse2", 2, 0]]


def test_rules_never_come_back_as_labels(attacks):
    assert set(exported(name="rule_bouts")["source"]) == {"rule"}
    assert set(pd.read_csv("results/bouts.csv")["source"]) == {"labels"}
    for name in ("bouts.csv", "boris.csv", "project.boris"):
        recordings = read_labels(Path("results") / name)
        assert [[bout.behaviour for bout in labels.bouts] for labels in recordings] == [["attack"]] * 3
        assert not any(labels.made_by_model for labels in recordings)


def test_two_commands_give_each_mouse_a_preference_for_the_objects_that_were_tracked():
    """Each mouse faces one object and then the other, and runs the 40 cm between them in a second."""
    parts = {"nose": 40, "neck": 20, "tail_base": -40}
    for name, turn in (("curious", 450), ("wary", 150)):
        center = np.interp(np.arange(600), [turn - 15, turn + 15], [600, 200])
        heading = np.where(np.arange(600) < turn, 1, -1)
        x = np.column_stack([center[:, None] + heading[:, None] * list(parts.values()), [[655, 145]] * 600])
        columns = pd.MultiIndex.from_product(
            [["DLC"], [*parts, "novel", "familiar"], ["x", "y", "likelihood"]], names=["scorer", "bodyparts", "coords"]
        )
        points = np.stack([x, np.full_like(x, 300), np.ones_like(x)], axis=-1)
        pd.DataFrame(points.reshape(600, -1), columns=columns).to_csv(f"{name}.csv")
    write("table.csv", "pose,fps,px_per_cm", "curious.csv,30,10", "wary.csv,30,10")
    egogat("import", "table.csv", "--out", "data")
    rows = exported().query("behaviour == 'rule_near_novel vs rule_near_familiar'")
    expected = (435 - 135) / (435 + 135)
    assert dict(zip(rows["recording"], rows["preference_index"])) == pytest.approx(
        {"curious": expected, "wary": -expected}, abs=0.01
    )


def test_a_recording_that_nobody_labelled_gets_no_warning_but_one_with_unused_labels_does(trained):
    shutil.copytree(trained, ".", dirs_exist_ok=True)
    table = pd.read_csv("data/train.csv")
    row = table[:1].assign(behaviors_labeled="")
    lab, video = row.iloc[0][["lab_id", "video_id"]]
    for kind, copy in (("tracking", 1), ("tracking", 2), ("annotation", 2)):
        shutil.copyfile(f"data/train_{kind}/{lab}/{video}.parquet", f"data/train_{kind}/{lab}/{copy}.parquet")
    pd.concat([table, row.assign(video_id=1), row.assign(video_id=2)]).to_csv("data/train.csv", index=False)
    egogat("run", "--out", "sub.csv")
    egogat("export", "--work", "work", "--out", "results")
    warnings = pd.read_csv("results/recordings.csv", index_col="video_id")["warnings"].fillna("")
    assert "whitelist" not in warnings[1] and "annotation file but no whitelist" in warnings[2]


def test_a_model_reports_only_what_it_can_know(trained):
    """Of one recording, in which the second mouse stays, leaves after 20 s, or is never there."""
    shutil.copytree(trained / "work" / "model", "model")
    stored = json.loads(Path("model/model.json").read_bytes())
    stored["verdicts"]["SimBirch"]["mount"] |= {"at_chance": True, "caution": "hardly better than chance"}
    stored["verdicts"]["SimBirch"]["sniff"] |= {"at_chance": False, "caution": "too few bouts"}
    stored["verdicts"]["SimBirch"]["rear"] = stored["verdicts"]["SimBirch"]["chase"] = {}
    stored["data"]["roles"]["SimBirch"] = {"chase": {"mouse1": True, "mouse2": False}}
    write("model/model.json", json.dumps(stored))
    row = pd.read_csv(trained / "data" / "test.csv").query("lab_id == 'SimBirch'")
    points = pd.read_parquet(trained / "data" / "test_tracking" / "SimBirch" / f"{row['video_id'].item()}.parquet")
    Path("data/test_tracking/SimBirch").mkdir(parents=True)
    stays_s = (60, 20, 0)
    for seconds in stays_s:
        is_there = points["video_frame"] < seconds * row["frames_per_second"].item()
        points[is_there | (points["mouse_id"] == 1)].to_parquet(f"data/test_tracking/SimBirch/{seconds}.parquet")
    pd.concat([row.assign(video_id=seconds) for seconds in stays_s]).to_csv("data/test.csv", index=False)

    summary = exported("--model", "model").set_index(["animal", "behaviour", "video_id"]).sort_index()
    mount, sniff, rear = (summary.loc["mouse1", behaviour] for behaviour in ("mount", "sniff", "rear"))
    assert mount["total_s"].isna().all() and mount.loc[60, "note"] == "hardly better than chance"
    assert sniff["covered_s"].tolist() == pytest.approx([0, 20, 60], abs=0.3)
    assert sniff["total_s"].notna().tolist() == [False, True, True] and sniff.loc[60, "note"] == "too few bouts"
    assert rear["covered_s"].tolist() == pytest.approx([60, 60, 60], abs=0.3) and set(rear["source"]) == {"model"}
    chases = summary.xs(("chase", 60), level=["behaviour", "video_id"])
    assert chases["total_s"].notna().tolist() == [True, False] and "of this animal" in chases.loc["mouse2", "note"]
    assert all(labels.made_by_model for labels in read_labels(Path("results/project.boris")))
    assert "mount" not in set(pd.read_csv("results/bouts.csv")["behaviour"])


def test_tables_and_the_report_name_no_folder_of_this_computer(trained, tmp_path):
    private = tmp_path / "private"
    shutil.copytree(trained / "work/model", "model")
    stored = json.loads(Path("model/model.json").read_bytes())
    stored["settings"]["init"] = str(private / "earlier")
    write("model/model.json", json.dumps(stored))
    shutil.copytree(trained / "data", private, ignore=shutil.ignore_patterns("train*"))
    row = pd.read_csv(private / "test.csv")[:1].assign(video=private / "cage.mp4")
    pd.concat([row, row.assign(video_id=1)]).to_csv(private / "test.csv", index=False)
    egogat("export", "--data", private, "--model", "model", "--out", "results")
    egogat("report", "--data", private, "--model", "model", "--out", "results/report.html")
    texts = {
        path.name: path.read_text("utf-8") for kind in ("csv", "html") for path in Path().glob(f"results/*.{kind}")
    }
    assert [name for name, text in texts.items() if tmp_path.name in text] == []
    assert "1.parquet: no such file" in texts["recordings.csv"] and "cage.mp4" in texts["recordings.csv"]
    assert "init = earlier" in texts["report.html"]
