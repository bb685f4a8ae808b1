"""A video's pictures by frame number, counted as a tracker counts them: in the order in which they are decoded."""

import re
from collections.abc import Iterator
from fractions import Fraction
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from ..errors import InputError

MAX_SIDE = 960  # pixels of the pictures that are sent
JPEG_QUANTISER = "4"  # from 2, the best, to 31
H264_CLOSED_GROUP = re.compile(rb"\x00\x00\x01[\x25\x45\x65]")  # the start of an IDR picture


class Keyframe(NamedTuple):
    frame: int
    place: tuple[int | None, ...]  # what tells its packet from the others
    time: int | None  # to seek to


class VideoFile:
    """Frame numbers never come from times and a frame rate, which is wrong wherever a camera dropped a frame.

    The packets are listed once, without decoding them. A picture is then found by counting from a keyframe.
    """

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        if not self.path.is_file():
            raise InputError(path, "no such file", "Put the video there, or mend the table's `video` column.")
        try:
            self.frames, self._keyframes = self._list_packets()
            first = next(self._decode_from(self._keyframes[0]))
        except (av.FFmpegError, IndexError, StopIteration) as error:
            raise InputError(path, "is not a video that FFmpeg can read", "Copy or export it again.") from error
        self._quarter_turns = round(first.rotation / 90) % 4  # trackers see a phone's video upright, too
        self.size = (first.height, first.width) if self._quarter_turns % 2 else (first.width, first.height)
        self._decoder: Iterator[av.VideoFrame] = iter(())
        self._next_frame = self.frames

    def jpegs(self, start: int, stop: int) -> list[bytes]:
        """Fewer where the video ends. Reading on from the last call needs no seek."""
        keyframe = next((key for key in reversed(self._keyframes) if key.frame <= start), self._keyframes[0])
        if not keyframe.frame <= self._next_frame <= start:
            self._decoder, self._next_frame = self._decode_from(keyframe), keyframe.frame
        skipped, self._next_frame = start - self._next_frame, stop
        shrink = min(MAX_SIDE / max(self.size), 1)
        encoder = av.CodecContext.create("mjpeg", "w")
        encoder.width, encoder.height = (max(round(side * shrink), 1) for side in self.size)
        encoder.pix_fmt, encoder.time_base, encoder.thread_count = "yuvj420p", Fraction(1), 1
        encoder.options = {"qmin": JPEG_QUANTISER, "qmax": JPEG_QUANTISER}
        jpegs = []
        try:
            for number, picture in enumerate(islice(self._decoder, skipped, skipped + stop - start)):
                picture = self._upright(picture)
                picture.pts, picture.time_base = number, Fraction(1)
                jpegs += [bytes(packet) for packet in encoder.encode(picture)]
        except av.FFmpegError as error:
            self._next_frame = self.frames
            raise InputError(self.path, f"is damaged near frame {start}", "Copy or export it again.") from error
        return jpegs

    def _upright(self, picture: av.VideoFrame) -> av.VideoFrame:
        if not self._quarter_turns:
            return picture
        turned = np.rot90(picture.to_ndarray(format="rgb24"), self._quarter_turns)
        return av.VideoFrame.from_ndarray(np.ascontiguousarray(turned, np.uint8), format="rgb24")

    def _open(self) -> Any:
        return av.open(str(self.path), options={"protocol_whitelist": "file", "fflags": "+genpts"})

    def _list_packets(self) -> tuple[int, list[Keyframe]]:
        """A keyframe's number is that of the pictures shown before it.

        AVI and raw streams do not say when a reordered picture is shown. There, only keyframes across which nothing
        is reordered can be counted from.
        """
        times: list[Any] = []  # of the pictures, as they are stored
        keys: list[tuple[int, Keyframe]] = []
        closed: list[Keyframe] = []
        with self._open() as container:
            codec = container.streams.video[0].codec_context
            for packet in container.demux(video=0):
                if packet.is_keyframe and packet.size:
                    keys.append((packet.pts, Keyframe(len(times), _place(packet), packet.dts)))
                    if not closed or codec.name != "h264" or H264_CLOSED_GROUP.search(bytes(packet)):
                        closed.append(keys[-1][1])
                if packet.size and keys and not packet.is_discard:
                    times.append(packet.pts)
            if None in times or (codec.has_b_frames and times == sorted(times)):
                return len(times), closed
        shown = np.sort(times)
        return len(times), [key._replace(frame=int(shown.searchsorted(time))) for time, key in keys]

    def _decode_from(self, keyframe: Keyframe) -> Iterator[av.VideoFrame]:
        """Seeking is quick, but not every format lands where it should. Reading from the beginning always does."""
        for time in (keyframe.time, None):
            with self._open() as container:
                stream = container.streams.video[0]
                stream.codec_context.thread_type = "AUTO"
                if time is not None and keyframe != self._keyframes[0]:
                    container.seek(time, stream=stream)
                packets = dropwhile(lambda packet: _place(packet) != keyframe.place, container.demux(stream))
                if (first := next(packets, None)) is not None:
                    pictures = (picture for packet in chain([first], packets) for picture in packet.decode())
                    yield from dropwhile(lambda picture: _is_before(picture.pts, first.pts), pictures)
                    return


def _place(packet: av.Packet) -> tuple[int | None, ...]:
    return packet.pos, packet.size, packet.dts


def _is_before(time: int | None, other: int | None) -> bool:
    """Pictures that are stored after a keyframe may be shown before it."""
    return time is not None and other is not None and time < other
