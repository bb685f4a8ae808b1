"""Time the review page's requests, against the command's own server."""

import json
import re
import subprocess
import sys
import time
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import av
import numpy as np
import pandas as pd

from lib.io.dataset import VIDEO_TABLES

VIDEO_FRAMES = 300


def add_video(data: Path) -> None:
    """Give every recording one 720p video, of a drifting texture."""
    texture = np.random.default_rng(0).integers(256, size=(90, 160), dtype=np.uint8).repeat(8, 0).repeat(8, 1)
    with av.open(str(data / "video.mp4"), "w") as container:
        stream = container.add_stream("libx264", rate=30, options={"preset": "veryfast"}, width=1280, height=720)
        for frame in range(VIDEO_FRAMES):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(texture, frame, axis=1), format="gray")))
        container.mux(stream.encode())
    for table in (data / name for name in VIDEO_TABLES):
        pd.read_csv(table, dtype=str).assign(video="video.mp4").to_csv(table, index=False)


def time_review(data: Path, work: Path) -> str:
    """One stretch, from opening the page to the next list. It changes the data set, so it is timed last."""
    command = [sys.executable, "-u", "-m", "lib", "review", "--work", str(work)]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            host = next(found[1] for line in server.stdout or () if (found := re.search(r"http://(\S+)/", line)))
            times = [f"start {time.perf_counter() - started:.1f} s"]
            add_video(data)
            return ", ".join(times + _time_requests(host))
        finally:
            server.terminate()


def _time_requests(host: str) -> list[str]:
    times = []

    def ask(title: str, call: str, **fields: Any) -> bytes:
        started, connection = time.perf_counter(), HTTPConnection(host)
        connection.request("POST", f"/api/{call}", json.dumps(fields), {"Origin": f"http://{host}"})
        response = connection.getresponse()
        answer = response.read()
        if response.status != 200:
            raise SystemExit(f"{call} failed: {answer.decode()}")
        times.append(f"{title} {1000 * (time.perf_counter() - started):,.0f} ms")
        return answer

    action = json.loads(ask("overview", "overview"))["predicted"][0]
    ask("random list", "suggestions", kind="random", action=action, video=0)
    ask("false bouts", "suggestions", kind="false", action=action, video=0)
    first = json.loads(ask("queue", "suggestions", kind="instructive", action=action, video=0))[0]
    stretch = {key: first[key] for key in ("video", "start", "stop")}
    lanes = json.loads(ask("recording", "recording", video=first["video"]))["lanes"]
    ask("poses", "poses", **stretch)
    ask("30 pictures after a jump", "pictures", video=first["video"], start=210, stop=240)
    ask("the next 30", "pictures", video=first["video"], start=240, stop=270)
    ask("accept", "decide", **stretch, isChosenByModel=True, lanes=[lane | {"bouts": []} for lane in lanes])
    ask("next recording", "recording", video=first["video"])
    ask("next overview", "overview")
    return times
