"""The report, as a reader meets it in a browser."""

import base64
import json
import re
import shutil
from collections import defaultdict
from dataclasses import replace
from urllib.parse import unquote
from xml.etree import ElementTree

import pandas as pd
import pytest
from browser import DESKTOP, PHONE, browse
from pipeline import edit_table, egogat, keep_rows, refused

from lib.config import VERSION
from lib.io.declarations import read_declarations, write_declarations
from lib.pages import ethograms, groups
from lib.work.runs import run_names

LONG = "resident-intruder test, second cohort, day 1, cage "
ODD_GROUP = "</script><b>$x^$ drug"
FILTER = """
    const filter = (values) => {
      for (const [name, value] of Object.entries(values)) controls[name][valueName(controls[name])] = value;
      controls.kind.dispatchEvent(new Event("change", { bubbles: true }));
    };
    const cells = (row) => [...row.cells].map((cell) => cell.firstChild?.textContent);
    const rows = (table) => all(`${table} tbody tr`).map(cells);
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("report")


@pytest.fixture(scope="module")
def pages(trained, folder):
    """With a model; and of the first day: seven recordings, one without a group, with no labels and tight limits."""
    data = folder / "data"
    egogat("simulate", "--out", data, "--labs", "SimAlder", "--videos", 7, "--seconds", 20)
    shutil.rmtree(data / "train_annotation")
    (data / "test.csv").unlink()

    def describe(table):
        table["name"] = [f"{LONG}{row}" for row in range(len(table))]
        table["group"] = ["", *[ODD_GROUP] * 2, *["control"] * (len(table) - 3)]
        table["sex"] = "male"

    edit_table(data / "train.csv", describe)
    options = ["--data", data, "--by", "group,sex", "--bin-seconds", 5, "--set=workers=1"]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(groups, "MAX_DRAWN", 3)
        shutil.copytree(trained, "project")
        careless = ["--set=smoothing=none", "--set=min_bout_s=0", "--set=SimAlder.min_bout_s=2"]  # false, and missed
        egogat("tune", "--work", "project/work", *careless, "--name=shown")
        egogat("report", "--work", "project/work", "--out", "model.html", "--set=workers=1")
        patch.setattr(ethograms, "MAX_ETHOGRAMS", 3)
        egogat("report", *options, "--out", "first_day.html")
        egogat("export", *options, "--out", "results")
    with browse(folder / "model.html") as tab:
        yield tab


@pytest.fixture
def visit(pages, folder):
    def opened(name):
        pages.send("Emulation.setEmulatedMedia", media="")
        pages.resize(DESKTOP)
        pages.open("about:blank")
        pages.open(folder / f"{name}.html")
        pages.run("await until(() => player.excerpt);")
        return pages

    return opened


def test_the_scores_are_those_of_the_run_and_the_methods_quote_them(visit, folder):
    tab = visit("model")
    verdicts = pd.read_csv(
        folder / "project/work/runs" / run_names(folder / "project/work")["shown"] / "agreement.csv"
    ).dropna(subset="f1")
    verdicts = verdicts[verdicts["lab"].notna()]
    rows = tab.run(FILTER + 'return rows("#scores")')
    shown = sorted((row[0], row[2], row[7]) for row in rows if row[2] != "NA")
    assert shown == sorted((row.action, f"{row.f1:.2f}", f"{row.time_ratio:.2f}\xd7") for row in verdicts.itertuples())
    methods, explained = tab.run('return [all("#methods-text")[0].innerText, texts("dt")]')
    for fact in (f"egogat {VERSION}", f"mean frame F1 was {verdicts['f1'].mean():.2f}", "width = 32", "1 network of"):
        assert fact in methods
    assert "SimAlder.min_bout_s = 2" in methods
    assert {"Frame F1", "NA"} <= set(explained)
    assert "steps of at least 0.25 body lengths" in methods and "centres were within 1 body length." in methods
    assert not any(words in methods for words in ("body_lengths", "near an object", "Groups were", "distilled"))


def test_the_methods_tell_of_the_distilling_and_the_rules_of_a_model_folder(trained, tmp_path):
    model = shutil.copytree(trained / "work" / "model", tmp_path / "model")
    stored = json.loads((model / "model.json").read_bytes())
    stored["members"][0]["settings"]["folds"] = 4
    (model / "model.json").write_text(json.dumps(stored), encoding="utf-8")
    write_declarations(model, replace(read_declarations(model), rules={"close_cm": 12}))
    data = shutil.copytree(trained / "data", tmp_path / "data", ignore=shutil.ignore_patterns("train*"))
    keep_rows(data / "test.csv", slice(1))
    egogat("report", "--model", model, "--data", data, "--out", tmp_path / "report.html", "--set=workers=1")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "It was distilled from the 4 networks" in page and "centres were within 12 cm" in page


@pytest.mark.parametrize("kind", ["false", "missed"])
def test_a_chosen_error_plays_with_its_label_and_prediction(visit, kind):
    tab = visit("model")
    rows = tab.run(FILTER + f'filter({{ kind: "{kind}", everywhere: true }}); return rows("#bouts")')
    assert {(row[3], row[4]) for row in rows} == {("prediction" if kind == "false" else "label", kind)}
    tab.run('all("#bouts tbody tr").at(-1).focus();')
    tab.press("Enter")
    shown = tab.run("""
        await player.pending;
        const { mark, lanes } = player.excerpt;
        const isInMark = ([start, stop]) => start < mark[1] && mark[0] < stop;
        const overlaps = lanes.map(({ layers }) => layers[1].spans.some(isInMark));
        const drawn = inked(all("#player canvas")[0]);
        return { start: clock(mark[0]), overlaps, lanes: texts("#player .lanes div"), drawn };""")
    assert shown["start"] == rows[-1][1] and shown["drawn"]
    assert [name.split()[0] for name in shown["lanes"]] == ["label", "prediction"]
    assert shown["overlaps"] == [kind == "missed", kind == "false"]


def test_every_bout_has_a_clip_and_plays_from_the_ethogram(visit):
    tab = visit("model")
    assert tab.run("return bouts.length > 100 && bouts.every((bout) => bout.clip !== undefined)")
    start, place = tab.run(FILTER + """
        const bout = listed.findLast((bout) => bout.source === "prediction");
        filter({ behaviour: bout.row.action });
        const [from, to] = bout.recording.window.map((frame) => frame / bout.recording.fps);
        const drawn = bout.recording.rows.filter((row) => listed.some((one) => one.row === row));
        all("#ethogram .prediction")[drawn.indexOf(bout.row)].id = "lane";
        return [bout.start, ((bout.start + bout.stop) / 2 - from) / (to - from)];""")  # fmt: skip
    tab.click("#lane", across=place)
    assert tab.run("await player.pending; return [player.excerpt.mark[0], playing.source]") == [start, "prediction"]


def test_back_returns_to_the_same_recording_and_long_names_are_whole(visit):
    tab = visit("first_day")
    view = 'return [controls.recording.selectedOptions[0].text, texts("#ethogram text[font-weight]").join(" ")]'
    tab.run(FILTER + "filter({ recording: 2 });")
    before = tab.run(view)
    assert before[0] == before[1] and before[0].startswith(LONG)
    tab.open("about:blank")
    tab.back()
    assert tab.run(view) == before


def test_the_first_day_has_rules_by_two_columns_as_export_gives_them(visit, folder):
    tab = visit("first_day")
    page = tab.run("""
        const measure = all(".measure").find((one) => one.querySelector("b").textContent === "rule_close");
        measure.open = true;
        return {
          tags: texts(".measure .tag"),
          means: measure.querySelector(".means").innerText,
          p: [...measure.querySelectorAll("tbody tr")].map((row) => row.cells[5].textContent),
          ungrouped: texts("#ungrouped")[0],
          sections: all("h2").map((heading) => heading.id),
          ethograms: all("#recording-list tbody tr").map((row) => row.cells[6].textContent),
          text: document.body.textContent,
        };""")
    assert set(page["tags"]) == {"by rule"} and "accuracy" not in page["sections"] and page["sections"][-1] == "methods"
    for row in (
        pd.read_csv(folder / "results" / "groups.csv")
        .query("behaviour == 'rule_close'")
        .dropna(subset="group")
        .itertuples()
    ):
        assert (
            f"{row.group}, male: {row.percent_time_mean:.2f} ± {row.percent_time_sem:.2f}% (n\xa0=\xa0{row.animals})"
            in page["means"]
        )
    tests = pd.read_csv(folder / "results" / "comparisons.csv").query("behaviour == 'rule_close'")
    assert page["p"] == [f"{p:.3f}".replace("nan", "NA") for p in tests["p"]] != []
    assert page["ungrouped"].endswith(f"{LONG}0.")
    assert page["ethograms"].count("yes") == 3 and "3 of the 7 recordings can be watched" in page["text"]
    assert re.search(r"NA in every recording \(not scored\):\s+approach of mouse1,", page["text"])
    assert "Not drawn" in page["text"] and "doi:10.1101/2025.11.12.687985" in page["text"]


def test_saved_figures_are_vectors_with_their_keys(visit):
    saved = """
        all("#save-ethogram")[0].onclick({ target: all("#save-ethogram")[0] });
        return all(".save").map((link) => [link.download, link.href]);"""
    files = visit("first_day").run(saved) + visit("model").run(saved)
    texts = defaultdict(list)
    for name, url in files:
        kind, _, content = url.partition(",")
        svg = ElementTree.fromstring(base64.b64decode(content) if kind.endswith("base64") else unquote(content))
        assert not svg.findall(".//{*}image"), name
        texts[name] += [text.text for text in svg.findall(".//{*}text")]
    assert {"label", "prediction"} <= set(texts["ethogram.svg"])
    assert "% of labelled frames" in texts["Confusion.svg"]
    for panel in ("time course", "latency"):
        assert any(f"{ODD_GROUP}, male (n = 2)" in own for name, own in texts.items() if name.endswith(f"{panel}.svg"))


@pytest.mark.parametrize("name", ["model", "first_day"])
def test_on_a_phone_nothing_is_cut_and_a_tapped_row_plays_in_view(visit, name):
    tab = visit(name)
    tab.resize(PHONE)
    tab.run('for (const details of all("details")) details.open = true; await until(() => isPhone()); await wait(50);')
    assert tab.overflowing() == []
    assert tab.run('return Math.min(...all("figure img").map((image) => image.width / image.naturalWidth))') > 0.8
    tab.click("#bouts tbody tr:last-child")
    assert tab.run("await until(() => largePlayer.excerpt); return inView(largePlayer.root) && largePlayer.playing")


def test_print_keeps_cautions_rows_figures_and_a_still(visit):
    tab = visit("model")
    tab.as_printed()
    assert tab.overflowing() == []
    assert tab.run("""
        const cautions = all("#scores .warning").filter((cell) => cell.textContent);
        return [
          cautions.length > 0 && cautions.every((cell) => cell.checkVisibility()),
          all(".scroll").every((box) => box.scrollHeight <= box.clientHeight + 1),
          all("figure img").every((image) => image.checkVisibility() && image.naturalWidth > 0),
          inked(all("#player canvas")[0]),
        ];""") == [True] * 4  # fmt: skip


@pytest.mark.parametrize("name", ["index.html", "train.csv"])
def test_no_file_but_a_report_is_replaced(pages, folder, tmp_path, monkeypatch, capsys, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_text("<title>My lab</title>")
    assert name in refused(capsys, "report", "--data", folder / "data", "--out", name)
    assert (tmp_path / name).read_text() == "<title>My lab</title>"


def test_an_earlier_report_is_replaced(pages, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(groups, "MAX_DRAWN", 0)
    monkeypatch.setattr(groups, "PALETTE", groups.PALETTE[:1])
    page = shutil.copy(folder / "model.html", tmp_path / "report.html")
    egogat("report", "--data", folder / "data", "--out", page, "--set=workers=1")
    assert re.search("largest groups are drawn.* drug, no group", page.read_text(encoding="utf-8"))
