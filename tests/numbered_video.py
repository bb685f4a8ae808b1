"""Videos with each frame's number drawn into it, as a row of black and white squares."""

from fractions import Fraction

import av
import numpy as np

BITS, SQUARE = 12, 16


def write_numbered(path, codec, frames, size=(BITS * SQUARE, 64), options=None, times=None, rotation=0):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=30, options=options or {})
        encoder = stream.codec_context
        encoder.width, encoder.height = size
        encoder.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if rotation:
            stream.set_display_rotation(rotation)
        for number in range(frames):
            pixels = np.full(size[::-1], 150, np.uint8)
            pixels[:SQUARE, : BITS * SQUARE] = np.repeat((number >> np.arange(BITS)) & 1, SQUARE) * 255
            picture = av.VideoFrame.from_ndarray(pixels, format="gray")
            picture.pts, picture.time_base = times[number] if times else number, Fraction(1, 30)
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return path


def pixels_of(jpeg):
    (picture,) = av.CodecContext.create("mjpeg", "r").decode(av.Packet(jpeg))
    return picture.to_ndarray(format="gray")


def number_in(pixels):
    return int((pixels[SQUARE // 2, SQUARE // 2 : BITS * SQUARE : SQUARE] > 127) @ (1 << np.arange(BITS)))
