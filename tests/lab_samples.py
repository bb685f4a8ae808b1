"""Small files in labs' formats, made up for the tests."""

import csv
import json
import re

import h5py
import numpy as np
import pandas as pd

from lib.io.dataset import annotation_path, read_dataset, tracking_path
from lib.io.tracking import read_annotation, read_tracking
from lib.stages import import_files

PARTS = ("snout", "L_ear", "R_ear", "tailbase")
OFFSETS = np.array([[40, 0], [25, 8], [25, -8], [-40, 0]])


def walk(frames=300, animals=2, seed=0):
    """[frames, animals, parts, 3]: mice 80 px long that drift, 300 px apart, with likelihood 0.9."""
    steps = np.random.default_rng(seed).normal(size=(frames, animals, 1, 2))
    xy = steps.cumsum(axis=0) + OFFSETS + 300 * np.arange(1, animals + 1)[:, None, None]
    return np.concatenate([xy.round(2), np.full((*xy.shape[:3], 1), 0.9)], axis=-1)


def dlc_frame(points, animals=("resident", "intruder"), parts=PARTS):
    levels = {"scorer": ["DLC"], "individuals": animals, "bodyparts": parts, "coords": ["x", "y", "likelihood"]}
    levels = {name: values for name, values in levels.items() if values}
    columns = pd.MultiIndex.from_product(levels.values(), names=list(levels))
    return pd.DataFrame(points.reshape(len(points), -1), columns=columns)


def sleap_csv(points, animals=("track_0", "track_1")):
    header = ["track", "frame_idx", "instance.score", *(f"{p}.{c}" for p in PARTS for c in ("x", "y", "score"))]
    rows = [
        [name, frame, 0.9, *instance.ravel()]
        for frame, instances in enumerate(points)
        for name, instance in zip(animals, instances)
        if not np.isnan(instance).all()
    ]
    return pd.DataFrame(rows, columns=header).to_csv(index=False, lineterminator="\n")


def write_analysis(path, points, animals=("track_0", "track_1")):
    with h5py.File(path, "w") as file:
        file["tracks"] = points[..., :2].transpose(1, 3, 2, 0)
        file["point_scores"] = points[..., 2].transpose(1, 2, 0)
        file["node_names"] = np.array(PARTS, "S")
        file["track_names"] = np.array(animals, "S")


def write_slp(path, points, first_frame=0, videos=1, **nwb):
    import sleap_io as sio

    skeleton, tracks = (
        sio.Skeleton(list(PARTS), [PARTS[:2]], name="mouse"),
        [sio.Track(f"track_{n}") for n in range(points.shape[1])],
    )
    frames = [
        sio.LabeledFrame(
            video,
            frame,
            [
                sio.PredictedInstance.from_numpy(p[:, :2], skeleton, point_scores=p[:, 2], score=0.9, track=track)
                for p, track in zip(instances, tracks)
                if not np.isnan(p).all()
            ],
        )
        for video in [sio.Video(f"{number}.mp4", open_backend=False) for number in range(videos)]
        for frame, instances in enumerate(points, first_frame)
    ]
    if path.suffix == ".nwb":
        from sleap_io.io.nwb_predictions import write_nwb

        write_nwb(sio.Labels(frames), str(path), pose_estimation_metadata=nwb)
    else:
        sio.save_slp(sio.Labels(frames), str(path))


def boris(events, name="cage1", fps="30.000", offset=0, source=None, duration="10.000", header=True):
    """An aggregated export of (subject, behaviour, start, stop[, modifier])."""
    columns = "Observation id,Source,Time offset (s),Media duration (s),FPS (frame/s),Subject,Behavior,Behavior type"
    lines = [columns + ",Start (s),Stop (s),Modifier #1"] if header else []
    for subject, behaviour, start, stop, *modifier in events:
        observation = f"obs {name},{source or f'player #1:C:/videos/{name}.mp4'},{offset},{duration},{fps}"
        kind = "STATE" if stop > start else "POINT"
        lines.append(f'{observation},{subject},"{behaviour}",{kind},{start},{stop},{"".join(modifier)}')
    return "\n".join(lines) + "\n"


def boris_project(events, name="cage1", points=("squeak",), **observation):
    """A project of one observation, from (time, subject, behaviour[, modifier])."""
    rows = [[time, subject, behaviour, "".join(modifier), ""] for time, subject, behaviour, *modifier in events]
    types = {row[2]: "Point event" if row[2] in points else "State event" for row in rows}
    ethogram = {number: {"code": code, "type": types[code], "modifiers": ""} for number, code in enumerate(types)}
    media = {"length": {f"{name}.mp4": 10.0}, "fps": {f"{name}.mp4": 30.0}} | observation.pop("media", {})
    entry = {"type": "MEDIA", "file": {"1": [f"{name}.mp4"], "2": []}, "media_info": media, "events": rows}
    observations = {"day 1": entry | observation}
    return json.dumps({"project_format_version": "7.0", "behaviors_conf": ethogram, "observations": observations})


def write_workbook(path, **sheets):
    """Each sheet from CSV text, with numbers as numbers."""
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    for title, text in sheets.items():
        sheet = book.create_sheet(title)
        for row in csv.reader(text.splitlines()):
            sheet.append([float(cell) if re.fullmatch(r"\d+(\.\d+)?", cell) else cell or None for cell in row])
    book.save(path)


def simba_csv(points):
    columns = [f"{part}_{n + 1}_{end}" for n in range(points.shape[1]) for part in PARTS for end in "xyp"]
    return pd.DataFrame(points.reshape(len(points), -1), columns=columns).assign(Movement_x=1.5, Attack=0).to_csv()


BORIS_OLD = """Observation id,day 1,,,,,
,,,,,,
Player #1,/videos/cage1.avi,,,,,
Time offset (s),2.0,,,,,
,,,,,,
Time,Media file path,Total length,FPS,Subject,Behavior,Status
3.0,/videos/cage1.avi,10.0,30.0,resident,sniff,START
3.5,/videos/cage1.avi,10.0,30.0,intruder,sniff,START
4.0,/videos/cage1.avi,10.0,30.0,resident,sniff,STOP
4.25,/videos/cage1.avi,10.0,30.0,No focal subject,squeak,POINT
5.5,/videos/cage1.avi,10.0,30.0,intruder,sniff,STOP
"""

CALTECH = """Caltech Behavior Annotator - Annotation File

Configuration file:
other o
sniff s
attack a

S1:    start    end     type
-----------------------------
         1       30     other
        31       60     sniff
        61      240     other

S2:    start    end     type
-----------------------------
         1       44     other
        45       90     attack
        91      240     other
"""

BENTO = """Bento annotation file
Movie file(s): cage1.avi

Stimulus name:
Annotation start frame: 1
Annotation stop frame: 300
Annotation framerate: 30.000000

List of channels:
Ch1
Ch2

List of annotations:
sniff
attack
mount

Ch1----------
>sniff
Start\t Stop\t Duration
31\t60\t30
101\t101\t1

Ch2----------
>attack
Start\t Stop\t Duration
45\t90\t46

"""

BOUTS = "subject,behaviour,start_s,stop_s\nresident,sniff,1.0,2.0\nintruder,rear,1.5,3.25\nresident,sniff,4.5,5.0\n"

DECLARED = 'self = ["rear"]\ndirected = ["sniff", "attack"]\nundirected = ["huddle, close"]\nbackground = ["none"]\n'
SNIFF = ("resident", "sniff", 1, 2)


class Lab:
    """A folder with two pose files of 10 s, labels for the first, and declarations."""

    def __init__(self, folder):
        self.folder, self.out = folder, folder / "out"
        folder.mkdir()
        self.pose("cage1.csv", walk())
        self.pose("cage2.csv", walk(seed=1))
        self.write("labels.csv", boris([SNIFF]))
        self.write("dataset.toml", DECLARED)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(text, encoding="utf-8")

    def pose(self, name, points, **names):
        self.write(name, dlc_frame(points, **names).to_csv(lineterminator="\n"))

    def run(self, *rows, model=None):
        """Import rows that differ as given from cage1 with its labels."""
        rows = [{"pose": "cage1.csv", "fps": 30, "px_per_cm": 10, "labels": "labels.csv"} | row for row in rows or [{}]]
        columns = list(dict.fromkeys(column for row in rows for column in row))
        lines = [columns, *([f'"{row.get(column, "")}"' for column in columns] for row in rows)]
        self.write("table.csv", "".join(",".join(line) + "\n" for line in lines))
        import_files.run(self.folder / "table.csv", self.out, model)
        return read_dataset(self.out).videos

    def bouts(self, video):
        return [tuple(bout) for bout in read_annotation(annotation_path(self.out, video)).to_numpy().tolist()]

    def tracks(self, video):
        return read_tracking(tracking_path(self.out, video))

    def contents(self):
        return {path.relative_to(self.out): path.read_bytes() for path in self.out.rglob("*") if path.is_file()}


def unlabelled(pose="cage2.csv", **cells):
    return {"pose": pose, "labels": ""} | cells
