"""Progress, as a log and a notebook show it."""

import sys

from lib import console


def test_slow_items_get_a_time_left_once_it_is_known(monkeypatch, capsys):
    clock = [0.0]
    monkeypatch.setattr(console, "monotonic", lambda: clock[0])
    monkeypatch.setattr(console._err, "get_time", lambda: clock[0])
    for _ in console.progress(range(4), "networks", 4):
        clock[0] += 100
    assert capsys.readouterr().err.splitlines()[:2] == ["networks: 25%", "networks: 50%, 200 s left"]


def test_a_notebook_gets_one_line_that_is_written_over(monkeypatch, capsys):
    clock = [0.0]
    monkeypatch.setattr(console, "monotonic", lambda: clock[0])
    monkeypatch.setitem(sys.modules, "ipykernel", None)
    for _ in console.progress(range(4), "pose", 4):
        clock[0] += 1
    shown = capsys.readouterr().out
    assert "\rpose: 25%" in shown and "\rpose: 75%" in shown and "\n" not in shown and shown.endswith(" \r")
