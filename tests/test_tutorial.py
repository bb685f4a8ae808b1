"""The tutorial's commands, and the export and report that they give."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tutorial_files import (
    ANIMALS,
    FPS,
    FRAMES,
    ODD_NAME,
    PARTS,
    ROOT,
    blocks,
    commands,
    followed_tutorial,
    simulated,
)

from lib.cli import main
from lib.io.formats import read_labels
from lib.io.tables import read_table
from lib.simulate.labs import Lab
from lib.stages.simulate import write_labs

THREADS = ["--set", "backend=threads", "--set", "workers=1"]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    return followed_tutorial(tmp_path_factory.mktemp("tutorial"))


def table(folder, name):
    return pd.read_csv(folder / f"{name}.csv", keep_default_na=False, na_values=["NA"])


def rows_of(folder, name, recording):
    """Without those of the rules."""
    rows = table(folder, name)
    return rows[(rows["recording"] == recording) & ~rows["behaviour"].str.startswith("rule_")]


def frames_of(bouts):
    return sorted(bouts[["behaviour", "start_frame", "stop_frame"]].itertuples(index=False, name=None))


def export(lab, out, *options):
    return main(["export", "--work", str(lab / "work"), "--out", str(out), *options, *THREADS])


def test_the_first_day_needs_pose_alone(lab, tmp_path, monkeypatch):
    shutil.copytree(lab / "pose", tmp_path / "pose")
    (tmp_path / "recordings.csv").write_text(blocks("csv")[0], encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    assert [main(command) for command in commands(0)] == [0, 0, 0]
    close = table(tmp_path / "first_day", "summary").query("behaviour == 'rule_close'")
    assert (close["total_s"] > 0).tolist() == [True] * 4
    assert "knockout" in (tmp_path / "first_day.html").read_text(encoding="utf-8")


def test_four_commands_give_every_recording_a_source(lab):
    assert [command[0] for command in commands(1)] == ["import", "run", "export", "report"]
    recordings = read_table(lab / "results" / "recordings.csv", ["recording"])
    expected = {f"cage{n}": "labels" for n in (1, 2, 3, 4, 5, 6, 11)} | dict.fromkeys(
        ("cage7", "cage8", ODD_NAME), "model"
    )
    assert dict(zip(recordings["recording"], recordings["source"])) == expected


def test_labels_come_out_as_they_went_in(lab):
    bouts, summary = (rows_of(lab / "results", name, "cage1") for name in ("bouts", "summary"))
    written = [(who or " + ".join(ANIMALS), *bout) for who, *bout in simulated(1)[1]]
    columns = ["animal", "behaviour", "start_frame", "stop_frame"]
    assert sorted(bouts[columns].itertuples(index=False, name=None)) == sorted(written)
    for row in summary.itertuples():
        own = [(start, stop) for *key, start, stop in written if key == [row.animal, row.behaviour]]
        assert row.total_s == pytest.approx(sum(stop - start for start, stop in own) / FPS, abs=1e-3)
        assert row.latency_s == pytest.approx(min(own, default=[FRAMES])[0] / FPS, abs=1e-3)
        assert (row.bouts, row.latency_censored, row.group, row.sex) == (len(own), not own, "control", "male")
    assert set(summary["animal_id"]) == {"M01", ""}


def test_what_is_unknown_is_na(lab):
    results = lab / "results"
    sniffing_only = rows_of(results, "summary", "cage11")
    assert len(sniffing_only) == 7
    assert (sniffing_only["total_s"].notna() == (sniffing_only["behaviour"] == "sniff")).all()
    badly_tracked = rows_of(results, "summary", "'" + ODD_NAME)
    assert badly_tracked.dropna(subset="total_s")[["animal", "behaviour"]].to_numpy().tolist() == [["resident", "rear"]]
    assert set(rows_of(results, "summary", "cage5")["covered_s"]) == {40}
    assert set(rows_of(results, "summary", "cage3")["latency_from_s"]) == {10}


def test_names_cannot_run_in_a_spreadsheet(lab):
    for name in ("recordings", "summary", "bins"):
        assert "'" + ODD_NAME in set(table(lab / "results", name)["recording"])


def test_label_files_read_back_to_the_same_frames(lab):
    results = lab / "results"
    observations = {labels.name: labels for labels in read_labels(results / "boris.csv")}
    for name in ("cage1", "cage3", "cage7"):
        expected = frames_of(rows_of(results, "bouts", name))
        assert expected
        for labels in (observations[name], *read_labels(next((results / "bento").glob(f"{name}_*.annot")))):
            assert sorted((b.behaviour, *labels.clock.frames(b.start, b.stop, FPS)) for b in labels.bouts) == expected
            assert not {bout.subject for bout in labels.bouts if bout.behaviour == "fight"} & set(ANIMALS)


def test_confidence_is_the_mean_of_the_exported_probabilities(lab):
    probabilities = pd.read_parquet(next((lab / "results" / "probabilities").glob("cage7_*")))
    bouts = rows_of(lab / "results", "bouts", "cage7")
    assert len(probabilities) == FRAMES and len(bouts)
    for bout in bouts.itertuples():
        column = probabilities[f"{bout.behaviour} ({' to '.join(filter(None, (bout.animal, bout.target)))})"]
        assert column[bout.start_frame : bout.stop_frame].mean() == pytest.approx(bout.confidence, abs=2e-4)


def test_no_prediction_comes_from_a_network_that_saw_the_labels(lab, tmp_path):
    assert export(lab, tmp_path, "--scored", "held-out", "--bin-seconds", "20") == 0
    stored = pd.read_parquet(next((lab / "work" / "runs").glob("*/bouts.parquet"))).rename(
        columns={"action": "behaviour"}
    )
    assert frames_of(table(tmp_path, "bouts").query("source == 'held-out'")) == frames_of(stored)
    scored = table(tmp_path, "recordings").query("scored_s > 0")
    assert (scored["source"] == np.where(scored["video_id"].isin(stored["video_id"]), "held-out", "labels")).all()
    totals = [table(tmp_path, name).groupby("recording")["total_s"].sum() for name in ("bins", "summary")]
    np.testing.assert_allclose(*totals, atol=0.01)


def test_an_export_touches_only_its_own_files(lab, tmp_path, capsys):
    out = shutil.copytree(lab / "results", tmp_path / "results")
    mine = [out / "notes.txt", out / "bento" / "mine.annot", next((out / "bento").glob("cage1_*"))]
    for path in mine:
        path.write_text("mine", encoding="utf-8")
    data = shutil.copytree(lab / "study", tmp_path / "data")
    (data / "train.csv").unlink()
    assert export(lab, out, "--data", str(data)) == 0
    mine[2] = mine[2].with_suffix(".edited1.annot")
    assert [path.read_text(encoding="utf-8") for path in mine] == ["mine"] * 3
    assert mine[2].name in capsys.readouterr().err
    assert not list(out.glob("*/cage2_*")) and not list(out.glob(".*"))
    (tmp_path / "summary.csv").write_text("mine", encoding="utf-8")
    assert export(lab, tmp_path) == 1
    assert (tmp_path / "summary.csv").read_text(encoding="utf-8") == "mine"


def test_next_month_needs_only_the_model(lab, tmp_path, monkeypatch, capsys):
    for name in ("work/model", "pose"):
        shutil.copytree(lab / name, tmp_path / name)
    rows = (lab / "new.csv").read_text(encoding="utf-8").replace("cage10.csv,30,12", "cage10.csv,30,4")
    rows += "pose/cage7.csv,30,12,control,resident\npose/cage8.csv,30,12,control,resident\n"
    (tmp_path / "new.csv").write_text(rows, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    importing, exporting = commands(3)
    assert main(importing) == 0
    broken = table(tmp_path / "new_study", "test").query("name == 'cage8'")["video_id"].item()
    next(tmp_path.glob(f"new_study/*/*/{broken}.parquet")).write_bytes(b"cut short")
    assert main(exporting) == 0

    results = tmp_path / "new_results"
    assert "cage10: at its scale" in capsys.readouterr().err
    warnings = table(results, "recordings").set_index("recording")["warnings"]
    assert warnings["cage9"] == "" and "cm long" in warnings["cage10"] and "parquet" in warnings["cage8"]
    assert frames_of(rows_of(results, "bouts", "cage7")) == frames_of(rows_of(lab / "results", "bouts", "cage7"))
    assert rows_of(results, "summary", "cage8")["total_s"].isna().tolist() == [True] * 7
    assert set(table(results, "groups").query("group == 'control'")["missing"]) == {1}


def test_one_recording_of_one_animal_gives_results_and_a_score(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_labs(Path("data"), [Lab("Alone", tuple(PARTS), mice=1, videos=1, seconds=40, actions=("rear",))])
    assert main(["run", "--set=min_steps=5", "--set=epochs=1", "--set=width=16", "--set=blocks=2", *THREADS]) == 0
    assert main(["export", "--out", "results"]) == main(["report", "--out", "report.html"]) == 0
    assert table(Path("results"), "summary").query("source != 'rule'")["source"].tolist() == ["labels", "model"]
    assert "split into blocks of time" in Path("report.html").read_text(encoding="utf-8")


def test_the_docs_name_every_file_and_column(lab):
    documented = set(re.findall(r"`([\w./]+)`", (ROOT / "docs" / "results.md").read_text(encoding="utf-8")))
    own = set(table(lab / "study", "train").columns)
    for path in (lab / "results").glob("*.csv"):
        columns = [] if path.stem == "boris" else table(path.parent, path.stem).columns
        assert {path.name, *(re.sub("_(mean|sem)$", "", name) for name in columns)} - own <= documented
