"""Pictures by frame number, from the files that cameras and labs write."""

import numpy as np
import pytest
from numbered_video import number_in, pixels_of, write_numbered

from lib.errors import InputError
from lib.io.video_file import VideoFile

FRAMES = 100
REORDERED = {"g": "12", "bf": "2"}  # pictures are stored in another order than they are shown in
H264 = {"x264-params": "keyint=12:bframes=3:b-adapt=0:scenecut=0"}
OPEN_GROUPS = {"x264-params": H264["x264-params"] + ":open-gop=1"}
DROPPED = [number + number // 7 * 3 for number in range(FRAMES)]  # the camera missed frames


@pytest.mark.parametrize(
    ("name", "codec", "options", "times"),
    [
        ("a.mp4", "libx264", H264, None),
        ("a.mp4", "libx264", OPEN_GROUPS, None),
        ("a.mp4", "libx264", H264, DROPPED),
        ("a.mp4", "libx264", H264, range(-20, FRAMES)),  # cut without encoding again: the first 20 are hidden
        ("a.mp4", "mpeg4", REORDERED, None),
        ("a.avi", "mjpeg", None, None),
        ("a.avi", "mjpeg", None, DROPPED),
        ("a.avi", "mpeg4", REORDERED, None),
        ("a.avi", "libx264", H264, None),
        ("a.avi", "libx264", OPEN_GROUPS, None),
        ("a.mkv", "libx264", H264, None),
        ("a.mpg", "mpeg2video", REORDERED, None),
        ("a.ts", "libx264", H264, None),
        ("a.wmv", "wmv2", {"g": "12"}, None),
        ("a.h264", "libx264", H264, None),
    ],
)
def test_every_picture_is_the_one_asked_for(tmp_path, name, codec, options, times):
    video = VideoFile(write_numbered(tmp_path / name, codec, FRAMES, options=options, times=times))
    hidden = -times[0] if times else 0
    assert video.frames == FRAMES - hidden
    for start in [*np.random.default_rng(0).permutation(FRAMES)[:40].tolist(), 0, 3, 6, FRAMES - 2, FRAMES + 5, 1]:
        found = [number_in(pixels_of(jpeg)) for jpeg in video.jpegs(start, start + 3)]
        assert found == list(range(hidden, FRAMES))[start : start + 3]


def test_a_turned_video_is_shown_upright(tmp_path):
    video = VideoFile(write_numbered(tmp_path / "a.mp4", "libx264", 8, rotation=90))
    assert video.size == (64, 192)
    assert number_in(np.rot90(pixels_of(video.jpegs(5, 6)[0]), -1)) == 5


def test_what_is_no_video_is_named(tmp_path):
    (tmp_path / "a.mp4").write_bytes(b"cut short")
    for name, cause in {"a.mp4": "is not a video", "b.mp4": "no such file"}.items():
        with pytest.raises(InputError, match=cause):
            VideoFile(tmp_path / name)
