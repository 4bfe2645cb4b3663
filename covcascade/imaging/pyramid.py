"""Images as pyramids of packed pixels, which windows of any size are sampled from.

A pixel is one int32: 12 bits of intensity and 10 each of two colour differences, all measured
between the image's own levels. So one read fetches all channels of two neighbours.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from covcascade.imaging.levels import Levels, find_levels, flat_rows
from covcascade.parallel import ordered_map, spans
from covcascade.simd import (
    WIDTH,
    Lanes,
    Workspace,
    clamp,
    deal,
    inline,
    kernel,
    load,
    padded,
    sqrt,
    store,
    truncate,
    where,
)

COLORS = ("gray", "rgb", "lab")
OCTAVES = 16
LUMA_RED, LUMA_BLUE = 0.2125, 0.0721
INTENSITY_STEPS, CHROMA_STEPS, CHROMA_ZERO = 4095, 400, 512
_BELOW_TOP_BITS = 2**32 - 1 - (1 << 11 | 1 << 21 | 1 << 31)
_TAIL = 32
_STRIP_PIXELS = 2**19
_MOST_KEPT = 2**23
"""A workspace is never freed, so it holds no larger pyramid."""


@dataclass(frozen=True)
class Pyramids:
    """The pyramids of one or more pictures in one buffer, so that a kernel can mix their windows."""

    pixels: np.ndarray
    octaves: np.ndarray
    """(pictures, OCTAVES, 6): each octave's start, width, height, halvings, left and top."""
    shapes: np.ndarray
    """(pictures, 2): height and width before any halving."""
    color: str

    @property
    def source(self) -> tuple[np.ndarray, np.ndarray, bool]:
        """What a kernel samples from: the pixels, the octaves, and whether there is colour."""
        return self.pixels, self.octaves, self.color != "gray"

    def without_octaves_below(self, first: int) -> "Pyramids":
        """One picture's pyramid, less the detail that no window will look at."""
        octaves = self.octaves.copy()
        octaves[:, :first] = octaves[:, first]
        start = octaves[0, 0, 0]
        octaves[:, :, 0] -= start
        return Pyramids(self.pixels[start:].copy(), octaves, self.shapes, self.color) if start else self

    def cut(self, boxes: np.ndarray, first: int) -> "Pyramids":
        """A box of each octave of one picture, from the `first` on, in the same coordinates."""
        whole = self.octaves[0, np.arange(OCTAVES).clip(first)]
        spans = boxes[whole[:, 3]] / (1 << whole[:, 3:4])
        corners = np.floor(spans[:, :2]).clip(0, whole[:, 1:3] - 1).astype(int)
        sides = np.ceil(spans[:, 2:]).clip(corners + 1, whole[:, 1:3]).astype(int) - corners
        parts, starts, size = [], {}, 0
        for (start, width, height, halvings, x, y), (columns, rows) in zip(
            np.c_[whole[:, :4], corners].tolist(), sides.tolist(), strict=True
        ):
            if halvings not in starts:
                starts[halvings], size = size, size + columns * rows
                plane = self.pixels[start : start + width * height].reshape(height, width)
                parts.append(plane[y : y + rows, x : x + columns].ravel())
        octaves = np.c_[[starts[each] for each in whole[:, 3].tolist()], sides, whole[:, 3], corners]
        pixels = np.concatenate([*parts, np.zeros(sides[:, 0].max() + _TAIL, np.int32)])
        return Pyramids(pixels, octaves.astype(np.int32)[None], self.shapes, self.color)


def build_pyramid(
    image: np.ndarray,
    color: str,
    levels: Sequence[Levels] = (),
    jobs: int | None = 1,
    room: Workspace | None = None,
) -> Pyramids:
    """The pyramid of a (h, w, 1 to 3) image. One in a `room` lasts while that is held.

    With one pair of `levels` the image is grey or RGB. With a pair for each channel, all count equally.
    """
    height, width, channels = image.shape
    octaves, size = [], 0
    for halvings in range(OCTAVES):
        octaves.append((size, -(-width >> halvings), -(-height >> halvings), halvings, 0, 0))
        size += octaves[-1][1] * octaves[-1][2]
    # Interpolation reads, with weight 0, a row and a vector past the end of an octave.
    length = (size + width + _TAIL,)
    pixels = (
        room.array("pyramid", np.int32, length) if room and size < _MOST_KEPT else np.empty(length, np.int32)
    )
    pixels[size:] = 0
    table = np.array(octaves, np.int32)
    levels = levels or [find_levels(image, jobs)]
    scaling = np.array(
        [(black, 1 / (white - black) if white - black > 1e-300 else 0.0) for black, white in levels]
    )
    plan = (channels, scaling, COLORS.index(color))

    def pack(rows: slice) -> None:
        line, codes = np.empty(3 * padded(width), np.float32), np.empty(padded(width), np.int32)
        out = pixels[rows.start * width : rows.stop * width]
        _pack(flat_rows(image[rows]), plan, line, codes, out)
        _halve(pixels, table[:5], rows.start, rows.stop)

    for _ in ordered_map(pack, spans(height, padded(_STRIP_PIXELS // width + 1)), jobs):
        pass
    _halve(pixels, table[4:], 0, int(table[4, 2]))
    return Pyramids(pixels, table[None], np.array([[height, width]]), color)


def join_pyramids(parts: Iterable[Pyramids]) -> Pyramids:
    """One buffer for all, grown in place as they come, so that the pixels are never held twice."""
    pixels, used, octaves, shapes = np.empty(0, np.int32), 0, [], []
    for part in parts:
        start, used = used, used + len(part.pixels)
        if used > len(pixels):
            pixels.resize(used + min(used // 8, 2**23), refcheck=False)
        pixels[start:used] = part.pixels
        octaves.append(part.octaves + np.array([start, 0, 0, 0, 0, 0], np.int32))
        shapes.append(part.shapes)
    pixels.resize(used, refcheck=False)
    return Pyramids(pixels, np.concatenate(octaves), np.concatenate(shapes), part.color)


@inline
def _linear_light(value: Lanes) -> Lanes:
    """sRGB's decoding curve, within 2e-5."""
    curve = 0.0010585 + value * (
        0.0290463 + value * (0.5457402 + value * (0.5944685 + value * (-0.2233186 + value * 0.0530167)))
    )
    return where(value > 0.04045, curve, value * (1 / 12.92))


@inline
def _lab_curve(value: Lanes) -> Lanes:
    """CIE's cube root with its linear foot, within 2e-5."""
    root = sqrt(sqrt(value))
    curve = -0.0195965 + root * (0.5511084 + root * (0.6947530 + root * (-0.2987500 + root * 0.0724996)))
    return where(value > 0.008856, curve, value * 7.787 + 16 / 116)


@inline
def _lab(red: Lanes, green: Lanes, blue: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """L, a and b under D65, each over 100."""
    red, green, blue = _linear_light(red), _linear_light(green), _linear_light(blue)
    red, blue = red - green, blue - green
    x = _lab_curve(green + red * 0.433946 + blue * 0.189824)
    y = _lab_curve(green + red * 0.212671 + blue * 0.072169)
    z = _lab_curve(green + red * 0.017757 + blue * 0.872768)
    return y * 1.16 - 0.16, (x - y) * 5.0, (y - z) * 2.0


@inline
def _code(value: Lanes, steps: int, zero: int, most: int) -> Lanes:
    # The odd offset keeps ratios of small integers away from rounding ties.
    return truncate(clamp(value * steps + (zero + 0.49371), 0, most))


@inline
def _evenly_mixed(first: Lanes, second: Lanes, third: Lanes, channels: int) -> tuple[Lanes, Lanes, Lanes]:
    """Red, green and blue whose intensity weighs the channels about equally."""
    if channels == 2:
        return first, (first + second) * 0.5, second
    mean = (first + second + third) * (1 / 3)
    return (first + mean) * 0.5, mean, (third + mean) * 0.5


@kernel
def _pack(values: np.ndarray, plan: tuple, line: np.ndarray, codes: np.ndarray, out: np.ndarray) -> None:
    channels, scaling, color = plan
    width, pitch, (black, gain) = values.shape[1] // channels, len(codes), scaling[0]
    line[:] = 0
    for row in range(len(values)):
        source = values[row]
        if len(scaling) == 1:
            for x in range(len(source)):
                line[x] = (source[x] - black) * gain
        else:
            for channel in range(channels):
                for x in range(width):
                    line[channel * pitch + x] = (
                        source[channels * x + channel] - scaling[channel, 0]
                    ) * scaling[channel, 1]
        for x in range(0, width, WIDTH):
            if len(scaling) < channels:
                red, green, blue = deal(
                    load(line, 3 * x), load(line, 3 * x + WIDTH), load(line, 3 * x + 2 * WIDTH)
                )
            else:
                red, green = load(line, x), load(line, x + min(channels - 1, 1) * pitch)
                blue = load(line, x + (channels - 1) * pitch)
            red, green, blue = clamp(red, 0, 1), clamp(green, 0, 1), clamp(blue, 0, 1)
            if len(scaling) > 1:
                red, green, blue = _evenly_mixed(red, green, blue, channels)
            if color == 2:
                intensity, u, v = _lab(red, green, blue)
            else:
                intensity = green + (red - green) * LUMA_RED + (blue - green) * LUMA_BLUE
                u, v = (red - intensity) * color, (blue - intensity) * color
            code = _code(intensity, INTENSITY_STEPS, 0, INTENSITY_STEPS)
            code |= _code(u, CHROMA_STEPS, CHROMA_ZERO, 1023) << 12
            store(codes, x, code | _code(v, CHROMA_STEPS, CHROMA_ZERO, 1023) << 22)
        target = out[row * width :]
        for x in range(width):
            target[x] = codes[x]


@inline
def _mean_of_four(a: int, b: int, c: int, d: int) -> int:
    """Of all three fields at once: two means that round up, then one that rounds down."""
    upper = (a | b) - ((a ^ b) >> 1 & _BELOW_TOP_BITS)
    lower = (c | d) - ((c ^ d) >> 1 & _BELOW_TOP_BITS)
    return (upper & lower) + ((upper ^ lower) >> 1 & _BELOW_TOP_BITS)


@kernel
def _halve(pixels: np.ndarray, octaves: np.ndarray, top: int, bottom: int) -> None:
    """Carry rows top..bottom of the first octave through the others, by 2×2 means."""
    for k in range(1, len(octaves)):
        start, width, height = octaves[k - 1, 0], octaves[k - 1, 1], octaves[k - 1, 2]
        top, bottom = top // 2, (bottom + 1) // 2
        for y in range(top, bottom):
            upper = pixels[start + 2 * y * width :]
            lower = pixels[start + min(2 * y + 1, height - 1) * width :]
            out = pixels[octaves[k, 0] + y * octaves[k, 1] :]
            for x in range(width // 2):
                left, right = np.uint64(2 * x), np.uint64(2 * x + 1)
                out[x] = _mean_of_four(upper[left], upper[right], lower[left], lower[right])
            if width % 2:
                out[width // 2] = _mean_of_four(
                    upper[width - 1], upper[width - 1], lower[width - 1], lower[width - 1]
                )
