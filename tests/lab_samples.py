"""Small files in labs' formats, made up for the tests."""

import h5py
import numpy as np
import pandas as pd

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


def write_slp(path, points, first_frame=0, videos=1):
    import sleap_io as sio

    skeleton, tracks = sio.Skeleton(list(PARTS)), [sio.Track(f"track_{n}") for n in range(points.shape[1])]
    frames = [
        sio.LabeledFrame(
            video,
            frame,
            [
                sio.PredictedInstance.from_numpy(p[:, :2], skeleton, point_scores=p[:, 2], score=0.9, track=track)
                for p, track in zip(instances, tracks)
            ],
        )
        for video in [sio.Video(f"{number}.mp4", open_backend=False) for number in range(videos)]
        for frame, instances in enumerate(points, first_frame)
    ]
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
