import base64

import numpy as np
import pytest
from browser import evaluate

from lib.data.recording import NODES, Recording
from lib.pages import page
from lib.pages.clips import MAX_CLIP_S, UNKNOWN, Clips, pack_clip
from lib.pages.figures import embed, figure_style, panels

NAME = '</script><b id="bold">$x^$ & 攻撃\x0b'
BODY = np.array([[4, 0], [2.5, -1], [2.5, 1], [2, 0], [0, 0], [0, -1.3], [0, 1.3], [-4, 0], [-9, 1], [-6.5, 0.3]])
TEMPLATE = """{% extends "page.html" %}{% from "parts.html" import figure, looping, player %}
{% block title %}{{ name }}{% endblock %}
{% block main %}
<div class="loops">{{ looping(0, name) }}{{ looping(1) }}</div>{{ player() }}
<button data-play="0">a</button><button id="second" data-play="1" data-title="{{ name }}">b</button>
{% call figure(url, name) %}caption{% endcall %}
{% endblock %}"""


@pytest.fixture
def recording():
    """Mouse 1 walks past mouse 3 at 3 cm/s for 20 s."""
    pose = np.tile(BODY, (600, 2, 1, 1)).astype(np.float32)
    pose[:, 0, :, 0] += np.arange(600)[:, None] / 10
    pose[:, 1] += [10, 6]
    pose[32, 0, 0] = np.nan
    return Recording(pose, np.isfinite(pose[..., 0]), np.zeros(len(NODES), bool), 30.0, [1, 3], 8.0)


def points_of(clip):
    points = np.frombuffer(base64.b64decode(clip["points"]), "<u2").reshape(-1, clip["animals"], len(NODES), 2)
    return np.where(points == UNKNOWN, np.nan, points / (UNKNOWN - 1) * clip["width_cm"])


def test_a_clip_keeps_shapes_gaps_and_the_order_of_animals(recording):
    clip = pack_clip(recording, (3, 1), 60, 90, margin_s=1)
    points, expected = points_of(clip), recording.pose[30:120:2, ::-1]
    np.testing.assert_allclose(points - points[0, 0, 0], expected - expected[0, 0, 0], atol=0.01)
    assert (clip["start_s"], clip["bout_s"], clip["rate"]) == (1, [2, 3], 15)


def test_a_clip_is_bounded_and_may_show_one_animal_or_nothing(recording):
    assert points_of(pack_clip(recording, (1, 1), 0, 600)).shape[:2] == (MAX_CLIP_S * 15, 1)
    recording.pose[:] = np.nan
    assert np.isnan(points_of(pack_clip(recording, (1, 3), 0, 30))).all()


def test_clips_move_and_names_stay_text(recording, tmp_path, monkeypatch):
    (tmp_path / "trial.html").write_text(TEMPLATE, encoding="utf-8")
    monkeypatch.setattr(page, "TEMPLATES", [tmp_path, page.TEMPLATES])
    clips = Clips()
    for start in (0, 90):
        clips.add(pack_clip(recording, (1, 3), start, start + 90, names=[NAME, "intruder"]))
    with figure_style():
        url = embed(panels([NAME])[0])
    page.write_page(tmp_path / "page.html", "trial.html", clips, name=NAME, url=url)
    script = """
        document.getElementById("second").click();
        await wait(200);
        const before = all("canvas").map((canvas) => canvas.toDataURL());
        await wait(500);
        return {
          moved: all("canvas").map((canvas, i) => inked(canvas) && canvas.toDataURL() !== before[i]),
          texts: ["h1", "#player .title", "#player .legend > span"].map((name) => all(name)[0].textContent),
          markup: all("#bold").length,
          drawn: all("figure img")[0].naturalWidth > 0,
        };"""
    assert evaluate(tmp_path / "page.html", script) == {
        "moved": [True] * 3,
        "texts": [NAME] * 3,
        "markup": 0,
        "drawn": True,
    }
