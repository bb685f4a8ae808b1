import json

import numpy as np
import pandas as pd
from lab_samples import BORIS_OLD, dlc_frame, walk

from lib.io.tracking import BOUT_COLUMNS, write_annotation
from lib.pose import quality
from lib.stages import check, import_files


def test_jumps_and_swaps_are_found_where_they_were_put():
    xy = walk()[..., :2]
    size = quality.body_size(xy)
    assert (round(size), quality.count_jumps(xy, size), quality.swap_frames(xy, size)) == (82, 0, [])
    xy[50, 0, 0] += 200
    xy[70, 0] = xy[70, 1]  # one animal's points land on the other, which is no swap
    assert (quality.count_jumps(xy, size), quality.swap_frames(xy, size)) == (10, [])
    xy[100:200] = xy[100:200, ::-1].copy()
    xy[198:200, 0] = np.nan
    assert quality.swap_frames(xy, size) == [100, 200]


def test_a_data_set_is_checked_to_its_end(tmp_path, capsys):
    for seed in (1, 2):
        dlc_frame(walk(seed=seed)).to_csv(tmp_path / f"cage{seed}.csv")
    texts = {
        "labels.csv": BORIS_OLD,
        "dataset.toml": 'directed = ["sniff"]',
        "table.csv": "pose,fps,px_per_cm,labels\ncage1.csv,30,10,labels.csv\ncage2.csv,30,10,\n",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    out = tmp_path / "out"
    import_files.run(tmp_path / "table.csv", out)
    check.run(out, as_json=False)
    said = capsys.readouterr().out
    assert all(line in said for line in ("frames: 600", "bouts: sniff = 2", "0 problem(s)"))

    next(out.glob("test_tracking/*/*")).write_bytes(b"cut")
    bouts = pd.DataFrame([(1, 3, "sniff", 400, 410)], columns=BOUT_COLUMNS)
    write_annotation(next(out.glob("train_annotation/*/*")), bouts)
    check.run(out, as_json=True)
    facts = json.loads(capsys.readouterr().out)
    causes = ("after the last tracked frame", "not tracked", "not a readable parquet")
    assert [cause in problem for cause, problem in zip(causes, facts["problems"])] == [True] * 3
    assert facts["frames"] == 300
