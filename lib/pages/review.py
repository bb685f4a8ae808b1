"""The review page's server. It listens on loopback, answers that page alone, and takes no path from a request."""

import json
import socket
import subprocess
import threading
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from ..console import say
from ..data.catalogue import Entry
from ..data.spans import merged, outside, total, within
from ..data.video import Correction, Landmark, Pair, Video
from ..errors import InputError, file_remedy
from ..io import reviews
from ..io.video_file import VideoFile
from ..results.series import animal_name, recording_name
from . import review_queue as queue
from .page import Clips, render_page
from .review_study import Study

LOOPBACK = "127.0.0.1"
HEADERS = {"Cache-Control": "no-store", "X-Frame-Options": "DENY", "X-Content-Type-Options": "nosniff"}
LIST_LENGTH = 200
MAX_PICTURES, MAX_POSES = 60, 1000  # frames in one answer
MAX_NAME = 80
LOG_LINES = 6

Json = dict[str, Any]


class Review:
    """Each method that `CALLS` names takes a request's fields as its arguments."""

    CALLS = ("overview", "suggestions", "recording", "poses", "decide", "undo", "landmark", "retrain", "progress")

    def __init__(self, open_study: Callable[[], Study], training_command: Sequence[str]) -> None:
        self.open_study = open_study
        self.training_command = training_command
        self.study = open_study()
        self.training: Json = {"isRunning": False}
        self.process: subprocess.Popen | None = None
        self.lock = threading.Lock()
        self.video_lock = threading.Lock()  # decoding is slow, and must not hold up a decision
        self.open_video = lru_cache(maxsize=8)(VideoFile)

    def overview(self) -> Json:
        entries = self.study.entries()
        predicted = {one.action for own in self.study.predictions.values() for one in own}
        return {
            "recordings": [{"id": entry.video.id, "name": recording_name(entry.video)} for entry in entries],
            "predicted": sorted(predicted),
            "score": self.study.score,
            "reviewedSeconds": sum(_reviewed_s(entry.video) for entry in entries),
        }

    def suggestions(self, kind: str, action: str, video: int) -> list[Json]:
        entries = self.study.entries()
        predictions = self.study.predictions
        if kind == "instructive":
            found = queue.most_instructive(entries, predictions, LIST_LENGTH)
        elif kind == "random":
            found = queue.at_random(entries, LIST_LENGTH, np.random.default_rng())
        elif kind == "order":
            found = queue.in_order(self.study.entry(video))
        elif kind == "reviewed":
            found = [suggestion for entry in entries for suggestion in queue.reviewed(entry)]
        else:
            found = list(islice(queue.bouts_of(entries, predictions, action, kind), LIST_LENGTH))
        return [asdict(suggestion) for suggestion in found]

    def recording(self, video: int) -> Json:
        entry = self.study.entry(video)
        recording = self.study.recording(entry)
        points = recording.pose[:: entry.pose.frames // 2000 + 1].reshape(-1, 2) * entry.pose.px_per_cm
        points = np.concatenate([points, *(landmark.points for landmark in entry.video.landmarks)])
        low, high = np.nanpercentile(points, [0.02, 99.98], axis=0)
        body_length = entry.pose.body_length_cm * entry.pose.px_per_cm
        clicked = reviews.clicked_landmarks(self.study.work.data, self.study.dataset.videos).get(video, [])
        return {
            "id": video,
            "name": recording_name(entry.video),
            "fps": entry.video.fps,
            "frames": entry.pose.frames,
            "window": entry.window(),
            "animals": [[animal, animal_name(entry.video, animal)] for animal in entry.pose.animals],
            "nodes": list(recording.nodes),
            "bodyLength": body_length,
            "extent": np.nan_to_num([low - body_length / 4, high + body_length / 4]).tolist(),
            "landmarks": [asdict(one) | {"isClicked": one in clicked} for one in entry.video.landmarks],
            "lanes": [self._lane(entry, pair, action) for pair, action in self._listed(entry)],
        }

    def _listed(self, entry: Entry) -> list[tuple[Pair, str]]:
        """What the recording lists or, if that is nothing, what its lab does; and what is predicted for it."""
        lab = [video for video in self.study.dataset.videos if video.lab == entry.video.lab]
        whitelists = [video.scored_actions() for video in ([entry.video] if entry.video.whitelist else lab)]
        keys = {(pair, action) for listed in whitelists for pair in listed for action in listed[pair]}
        keys |= {(one.pair, one.action) for one in self.study.predictions.get(entry.video.id, [])}
        return sorted((key for key in keys if set(key[0]) <= set(entry.pose.animals)), key=lambda key: key[::-1])

    def _lane(self, entry: Entry, pair: Pair, action: str) -> Json:
        predictions = self.study.predictions.get(entry.video.id, [])
        row = next((i for i, one in enumerate(predictions) if (one.pair, one.action) == (pair, action)), None)
        kind = "undirected" if action in self.study.dataset.declarations.undirected else "directed"
        labels, by_model = queue.labelled_spans(entry, pair, action), entry.model_labelled_spans(pair, action)
        # A model's labels are shown as predictions, so the lists that give a score hide them.
        predicted = within(labels, by_model) if row is None else predictions[row].bouts
        return {
            "pair": pair,
            "action": action,
            "kind": "self" if pair[0] == pair[1] else kind,
            "watched": queue.watched_spans(entry, pair, action).tolist(),
            "labels": outside(labels, by_model).tolist(),
            "row": row,
            "predicted": predicted.tolist(),
            "threshold": None if row is None else predictions[row].threshold,
        }

    def poses(self, video: int, start: int, stop: int) -> Json:
        """Points [frames, animals, nodes, 2] in pixels, and probabilities [rows, frames]."""
        entry = self.study.entry(video)
        frames = slice(start, min(stop, start + MAX_POSES))
        points = self.study.recording(entry).pose[frames].astype(float) * entry.pose.px_per_cm
        rows = [one.probability[frames].astype(float) for one in self.study.predictions.get(video, [])]
        return {
            "points": np.where(np.isnan(points), np.array(None), points.round(2)).tolist(),
            "probabilities": np.round(rows, 4).tolist(),
        }

    def pictures(self, video: int, start: int, stop: int) -> Response:
        """JPEG files one after another. A header gives their lengths, and what is known of the video."""
        with self.lock:
            entry = self.study.entry(video)
        about: Json = {"lengths": []}
        jpegs: list[bytes] = []
        if name := entry.video.columns.get("video"):
            try:
                with self.video_lock:
                    file = self.open_video(self.study.work.data / name)
                    jpegs = file.jpegs(max(start, 0), min(stop, start + MAX_PICTURES))
                about = {"lengths": list(map(len, jpegs)), "size": file.size}
                if abs(file.frames - entry.pose.frames) > 1:
                    counts = f"The video has {file.frames:,} frames, and its tracking {entry.pose.frames:,}."
                    about["warning"] = f"{counts} Check that the skeletons lie on the animals."
            except InputError as error:
                about["warning"] = str(error)
        return Response(b"".join(jpegs), headers={"X-Pictures": json.dumps(about)})

    def decide(self, video: int, start: int, stop: int, isChosenByModel: bool, lanes: list[Json]) -> Json:
        """The stretch holds these bouts of these lanes, and no others. Of other lanes it says nothing."""
        self._require_idle()
        entry = self.study.entry(video)
        first, last = entry.window()
        corrections = []
        for lane in lanes:
            agent, target = lane["pair"]
            watched = Correction(agent, target, _typed_name(lane["action"]), start, stop, False, isChosenByModel)
            bouts = [watched._replace(start=int(begin), stop=int(end), is_bout=True) for begin, end in lane["bouts"]]
            corrections += [watched, *bouts]
        for one in corrections:
            is_inside = first <= start <= one.start < one.stop <= stop <= last
            if not is_inside or not set(one.pair) <= set(entry.pose.animals):
                raise InputError("the decision", "names frames or animals that are not there", "Load the page again.")
        if not corrections:
            raise InputError("the decision", "is about no behaviour", "Tick a behaviour, or add one.")
        undirected = [_typed_name(lane["action"]) for lane in lanes if lane["kind"] == "undirected"]
        return {"number": reviews.add_decisions(self.study.work.data, [(entry.video, corrections)], undirected)}

    def undo(self, number: int, video: int, start: int) -> None:
        self._require_idle()
        reviews.remove_decision(self.study.work.data, number, self.study.entry(video).video, start)

    def landmark(self, video: int, name: str, points: list[list[float]], radius: float, isEverywhere: bool) -> None:
        """Without points, the landmark is removed."""
        self._require_idle()
        corners = np.array(points, float).reshape(-1, 2).round(1)
        if len(corners) == 2 or radius < 0 or (radius and len(corners) > 1) or not np.isfinite(corners.sum() + radius):
            raise InputError(name, "is neither a point, a circle nor a zone", "Click three or more corners.")
        landmark = Landmark(_typed_name(name), corners.tolist(), round(radius, 1))
        videos = self.study.dataset.videos
        chosen = {other.id for other in videos} if isEverywhere else {self.study.entry(video).video.id}
        reviews.set_landmark(self.study.work.data, videos, chosen, landmark)

    def _require_idle(self) -> None:
        if self.training["isRunning"]:  # a change would put the training out of date before it ends
            raise InputError("the model", "is being trained", "Do this again when it has finished.")

    def retrain(self) -> Json:
        self._require_idle()
        self.process = subprocess.Popen(
            self.training_command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", errors="replace"
        )
        self.training = {"isRunning": True, "log": [], "before": self.study.scores()}
        threading.Thread(target=self._follow, args=[self.process], daemon=True).start()
        return self.training

    def _follow(self, process: subprocess.Popen) -> None:
        log = self.training["log"]
        outcome: Json = {"hasFailed": True}
        try:
            with process:
                for line in process.stdout or ():
                    log[:] = [*log, line.rstrip()][-LOG_LINES:]
            if process.returncode == 0:
                self.study = self.open_study()
                outcome = {"after": self.study.scores()}
        except InputError as error:
            log.append(str(error))
        finally:
            self.training = self.training | outcome | {"isRunning": False}

    def progress(self) -> Json:
        return self.training

    def answer(self, call: str, body: bytes) -> Response:
        try:
            fields = json.loads(body)
            if call == "pictures":
                return self.pictures(**fields)
            if call not in self.CALLS:
                return JSONResponse({"error": "There is no such call."}, 404)
            with self.lock:
                return JSONResponse(getattr(self, call)(**fields))
        except InputError as error:
            return JSONResponse({"error": str(error)}, 409)
        except OSError as error:
            named = InputError(error.filename or call, str(error.strerror), file_remedy(error))
            return JSONResponse({"error": str(named)}, 409)
        except (TypeError, ValueError, KeyError) as error:
            return JSONResponse({"error": f"The request cannot be answered ({error!r})."}, 400)


def _reviewed_s(video: Video) -> float:
    return total(merged([(correction.start, correction.stop) for correction in video.corrections])) / video.fps


def _typed_name(text: str) -> str:
    """A name as the tables will give it back."""
    name = " ".join(unicodedata.normalize("NFC", text).split())
    if not (0 < len(name) <= MAX_NAME and name.isprintable()) or "," in name:
        raise InputError(repr(name), "cannot be a name", f"Type 1 to {MAX_NAME} characters, without a comma.")
    return name


def make_app(review: Review, port: int) -> Starlette:
    """Another site can make a browser send requests here, but cannot forge their Host and Origin."""
    hosts = {f"{name}:{port}".removesuffix(":80") for name in (LOOPBACK, "localhost")}
    page = render_page("review.html", Clips(), study=review.study.work.data.name)

    async def respond(request: Request) -> Response:
        host, is_call = request.headers.get("host"), "call" in request.path_params
        if host not in hosts or (is_call and request.headers.get("origin") != f"http://{host}"):
            return JSONResponse({"error": "Only the review page may ask."}, 403)
        response: Response = HTMLResponse(page)
        if is_call:
            response = await run_in_threadpool(review.answer, request.path_params["call"], await request.body())
        response.headers.update(HEADERS)
        return response

    return Starlette(routes=[Route("/", respond), Route("/api/{call}", respond, methods=["POST"])])


def serve(review: Review, port: int) -> None:
    """Until Ctrl+C."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise InputError(f"--port {port}", f"cannot be used ({error})", "Give another, or leave it out.") from error
    port = listener.getsockname()[1]
    server = uvicorn.Server(uvicorn.Config(make_app(review, port), log_level="warning", lifespan="off", ws="none"))
    say(f"Open http://{LOOPBACK}:{port}/ in a browser. Each decision is saved at once; Ctrl+C ends the review.")
    with listener, suppress(KeyboardInterrupt):
        server.run([listener])
    if review.process:
        review.process.terminate()
