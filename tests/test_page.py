"""What all pages share: the player, figures and the layout."""

import base64
import re

import numpy as np
import pytest
from browser import DESKTOP, PHONE, browse

from lib.data.recording import NODES, Recording
from lib.data.video import Landmark
from lib.pages import page
from lib.pages.figures import cells, colour_key, embed, figure_style, label, new_figure
from lib.pages.page import UNITS_A_BODY, Clips, pack_clip

NAME = '</script><b id="bold">$x^$ & 攻撃\x0b'
BODY = np.array([[4, 0], [2.5, -1], [2.5, 1], [2, 0], [0, 0], [0, -1.3], [0, 1.3], [-4, 0], [-9, 1], [-6.5, 0.3]])
BODY_CM = 8.0
CUP = Landmark("cup", [[5, 12]], 2)
TEMPLATE = """{% extends "page.html" %}{% from "parts.html" import figure, looping, pause_loops, player %}
{% block title %}{{ name }}{% endblock %}
{% block main %}
<div class="loops">{{ looping(0, name) }}{{ looping(1) }}</div>{{ pause_loops() }}{{ player() }}
<button id="second" data-play="1" data-title="{{ name }}">b</button>
{% call figure(url, name) %}caption{% endcall %}
<div class="scroll"><table><tr>{% for i in range(9) %}<th>heading {{ i }}</th>{% endfor %}</tr>
{% for row in range(60) %}<tr tabindex="0">
{% for i in range(9) %}<td class="number">1,000.0</td>{% endfor %}</tr>{% endfor %}
</table></div>
{% endblock %}"""


def walking_past():
    """Mouse 1 walks past mouse 3 at 3 cm/s for 20 s, and is lost from 4 s to 5 s."""
    pose = np.tile(BODY, (600, 2, 1, 1)).astype(np.float32)
    pose[:, 0, :, 0] += np.arange(600)[:, None] / 10
    pose[:, 1] += [10, 6]
    pose[32, 0, 0] = pose[120:150, 0] = np.nan
    pose[40, 1, 0] += [-300, 200]
    return Recording(
        pose, np.isfinite(pose[..., 0]), np.zeros(len(NODES), bool), 30.0, [1, 3], BODY_CM, landmarks=(CUP,)
    )


@figure_style()
def heat_map():
    figure = new_figure(2)
    colour_key(cells(figure.add_subplot(title=label(NAME)), np.eye(3)), "share")
    return embed(figure)


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    (folder / "trial.html").write_text(TEMPLATE, encoding="utf-8")
    clips, recording = Clips(), walking_past()
    clips.add(pack_clip(recording, (3, 1), 60, 90, margin_s=1))
    clips.add(pack_clip(recording, (1, 3), 60, 180, names=[NAME, "intruder"]))
    recording.pose[:] = np.nan
    clips.add(pack_clip(recording, (1, 1), 0, 30))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(page, "TEMPLATES", [folder, page.TEMPLATES])
        page.write_page(folder / "page.html", "trial.html", clips, name=NAME, url=heat_map())
    with browse(folder / "page.html") as tab:
        yield tab, folder / "page.html"


@pytest.fixture
def tab(opened):
    tab, path = opened
    tab.send("Emulation.setEmulatedMedia", media="")
    tab.resize(DESKTOP)
    tab.open(path)
    tab.run("await loopsAreReady;")
    return tab


def test_a_clip_keeps_positions_gaps_and_the_order_of_animals(tab):
    found = tab.run("""
        const { clip, from, to, mark } = await excerpt(0);
        const xy = [...clip.xy].map((value) => (Number.isNaN(value) ? null : value));
        return { xy, times: [from, ...mark, to] };""")
    expected = walking_past().pose[30:120:2, ::-1].transpose(1, 2, 3, 0)
    np.testing.assert_allclose(np.array(found["xy"], float), expected.ravel(), atol=0.51 * BODY_CM / UNITS_A_BODY)
    assert found["times"] == [1, 2, 3, 4]


def test_clips_move_until_paused_and_names_stay_text(tab):
    tab.click("#second")
    script = """
        await until(() => player.excerpt);
        scrollTo(0, 0);
        const canvases = all("main canvas");
        const before = canvases.map((canvas) => canvas.toDataURL());
        const moved = () => canvases.map((canvas, i) => canvas.toDataURL() !== before[i]);
        WAIT;
        return moved();"""
    assert tab.run(script.replace("WAIT", "await until(() => moved().every(Boolean))")) == [True] * 3
    tab.click(".pause-loops")
    tab.click("#player .pause")
    assert tab.run(script.replace("WAIT", "await wait(150)")) == [False] * 3
    assert (
        tab.run('return ["h1", "#player .title", "#player .legend > span"].map((name) => all(name)[0].textContent)')
        == [NAME] * 3
    )
    assert tab.run('return [all("#bold").length, all("figure img")[0].naturalWidth > 0]') == [0, True]


def test_the_player_names_landmarks_and_animals_that_are_not_tracked(tab):
    written = tab.run("""
        let written;
        CanvasRenderingContext2D.prototype.fillText = (text) => written.push(text);
        const at = async (clip, seconds) => {
          written = [];
          await player.play(clip);
          written = [];
          player.seek(seconds);
          return [...written];
        };
        return [await at(1, 3), await at(1, 4.5), await at(2, 0.5)];""")
    assert [texts[:-1] for texts in written] == [
        ["cup", "0:03.0"],
        ["cup", f"{NAME}: not tracked", "0:04.5"],
        ["cup", "not tracked", "0:00.5"],
    ]


def test_pages_and_the_player_write_times_alike(tab):
    seconds = [0, 0.25, 59.96, 61.04, 4000]
    assert tab.run(f"return {seconds}.map(clock)") == list(map(page.clock, seconds))
    assert page.clock(59.96) == "1:00.0"


def test_on_a_phone_nothing_is_cut_and_a_clip_plays_in_view(tab):
    tab.resize(PHONE)
    assert tab.overflowing() == []
    tab.click("#second")
    box = tab.run(
        'await until(() => largePlayer.excerpt); return all("#enlarged canvas")[0].getBoundingClientRect().toJSON()'
    )
    assert box["width"] > 300 and box["top"] >= 0 and box["bottom"] <= PHONE[1]
    tab.press("Escape")
    assert not tab.run("return dialog.open")


def test_a_focused_row_is_not_under_the_header(tab):
    assert tab.run("""
        return all("tr[tabindex]").reverse().every((row) => {
          row.focus();
          const box = row.getBoundingClientRect();
          return row.contains(document.elementFromPoint(box.x + 5, box.y + 2));
        });""")


def test_print_has_every_row_and_a_still_of_each_clip(tab):
    tab.run('for (const canvas of all("canvas")) canvas.width = 10;')
    tab.as_printed()
    assert tab.overflowing() == []
    assert tab.run('return all(".scroll").every((box) => box.scrollHeight <= box.clientHeight + 1)')
    assert tab.run('return all(".loop canvas").map(inked)') == [True, True]


def test_cells_and_their_key_are_vectors():
    svg = base64.b64decode(heat_map().partition(",")[2]).decode()
    assert "<image" not in svg and re.search(">share<", svg)


def test_long_names_that_differ_at_their_end_stay_apart():
    assert len({label("resident of the second cohort " * 4 + ending) for ending in "ab"}) == 2
