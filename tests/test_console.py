"""Progress, as a log shows it."""

from lib import console


def test_slow_items_get_a_time_left_once_it_is_known(monkeypatch, capsys):
    clock = [0.0]
    monkeypatch.setattr(console, "monotonic", lambda: clock[0])
    monkeypatch.setattr(console._err, "get_time", lambda: clock[0])
    for _ in console.progress(range(4), "networks", 4):
        clock[0] += 100
    assert capsys.readouterr().err.splitlines()[:2] == ["networks: 25%", "networks: 50%, 200 s left"]
