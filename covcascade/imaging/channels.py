"""Which of an image's channels a model looks at, and how."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from covcascade.errors import InputError
from covcascade.records import require

MAX_PIXELS = 2**30
ChannelChoice = str | int | Sequence[int] | None
"""Channels as users name them, from 1: 2, (1, 3) or "1,3"."""
_SMALL_PIXELS, _SAMPLED_PIXELS = 2**21, 2**16
_LEAST_CORRELATION, _MOST_IMBALANCE = 0.3, 6.0


class Rendering(NamedTuple):
    """Some of an image's channels, as one picture to search."""

    pixels: np.ndarray
    """(h, w, 1 to 3)."""
    by_channel: bool = False
    """Whether they are separate measurements, each with its own range, and not red, green and blue."""


def all_channels(image: npt.ArrayLike) -> np.ndarray:
    """A (h, w, channels) view of any image."""
    array = np.asarray(image)
    if array.dtype.kind not in "buif":
        raise InputError(f"an image is an array of real numbers, not of {array.dtype}")
    if array.ndim == 2:
        array = array[:, :, None]
    is_stack = array.ndim == 3 and array.shape[2] > 4 and len(array) < min(array.shape[1:])
    if array.ndim != 3 or array.size == 0 or is_stack:
        raise InputError(
            f"an image has the shape (height, width) or (height, width, channels), not {np.shape(image)}"
        )
    require(array.shape[0] * array.shape[1] <= MAX_PIXELS, f"an image may have at most {MAX_PIXELS:,} pixels")
    return array


def grey_or_rgb(image: npt.ArrayLike) -> np.ndarray:
    """A (h, w, 1) or (h, w, 3) view of a grey or RGB image, less any alpha channel."""
    array = all_channels(image)
    require(array.shape[2] <= 4, f"an image here is grey or RGB: choose among its {array.shape[2]} channels")
    return array[:, :, : 1 if array.shape[2] < 3 else 3]


def overview(image: np.ndarray) -> np.ndarray:
    """The image, or a sample of a large one's pixels that costs no more than a small one."""
    pixels = image.shape[0] * image.shape[1]
    step = math.ceil(math.sqrt(pixels / _SAMPLED_PIXELS))
    return image if pixels <= _SMALL_PIXELS else np.ascontiguousarray(image[::step, ::step])


def parse_channels(choice: ChannelChoice) -> tuple[int, ...]:
    if choice is None or (isinstance(choice, tuple | list) and not choice):
        return ()
    words = choice.replace(",", " ").split() if isinstance(choice, str) else np.array(choice).ravel().tolist()
    fits = words and all(str(word).isdecimal() and int(word) > 0 for word in words)
    require(fits, f"channels are numbers from 1, such as 2 or 1,3, not {choice!r}")
    return tuple(dict.fromkeys(map(int, words)))


def select(image: np.ndarray, channels: tuple[int, ...]) -> Rendering:
    """Up to three channels, numbered from 1."""
    count = image.shape[2]
    require(
        max(channels) <= count, f"there is no channel {max(channels)} for --channels: the image has {count}"
    )
    require(len(channels) <= 3, "a model looks at up to three channels: give fewer to --channels")
    first = channels[0] - 1
    return Rendering(
        image[:, :, first : first + 1] if len(channels) == 1 else image[:, :, np.subtract(channels, 1)], True
    )


def as_photograph(image: np.ndarray) -> Rendering | None:
    """A grey or colour picture less its alpha; None if the channels show different things."""
    count = image.shape[2]
    if count == 1 or count > 4:
        return Rendering(image) if count == 1 else None
    rows = image[:: max(len(image) // 12, 1), :: max(image.shape[1] // 64, 1)].astype(float)
    # Alpha is opaque nearly everywhere.
    if count != 3 and np.mean(rows[:, :, -1] == rows[:, :, -1].max()) < 0.5:
        return None
    if count == 2:
        is_alpha = (
            rows[:, :, 1].max() == rows[:, :, 1].min() or np.median(rows[:, :, 1]) > rows[:, :, 1].min()
        )
        return Rendering(image[:, :, :1]) if is_alpha else None
    with np.errstate(all="ignore"):
        steps = np.diff(rows[:, :, :3], axis=1).reshape(-1, 3)
        sizes = np.abs(steps) @ np.ones(3)
        varied = np.sort(sizes[(sizes > 0) & (sizes < np.inf)])
        if not len(varied):
            return Rendering(image[:, :, :3]) if count == 3 and (image[:, :, :1] == image).all() else None
        # The steepest few would let a scale bar, which is in every channel, decide.
        steps = steps[sizes <= varied[-1 - len(varied) // 50]]
        products = steps.T @ steps
        spreads = np.sqrt(products.diagonal())
        alike = (products > _LEAST_CORRELATION * np.outer(spreads, spreads)).all()
    return Rendering(image[:, :, :3]) if alike and spreads.max() < _MOST_IMBALANCE * spreads.min() else None


def renderings(
    image: np.ndarray, color: str, known: tuple[int, ...], known_count: int, asked: tuple[int, ...] = ()
) -> list[Rendering]:
    """What a model searches in an image.

    It learnt from the channels `known` of images that had `known_count`. With none known it learnt from grey
    or colour pictures, and a count of 0 means that it doesn't say which. The user may have `asked` for some.
    """
    count = image.shape[2]
    if asked and not (count == 3 and asked == (1, 2, 3) and color != "gray" and not known):
        return [select(image, asked)] if len(known) > 1 else [select(image, (number,)) for number in asked]
    if known and count > 1:
        names = ",".join(map(str, known))
        require(
            count == known_count,
            f"the model learnt from channel {names} of {known_count}, but here are {count}: give --channels",
        )
        return [select(image, known)]
    if count == 3 and (asked or known_count == 3 or (color != "gray" and image.dtype == np.uint8)):
        return [Rendering(image)]
    if photograph := as_photograph(image):
        return [photograph]
    each = [select(image, (number,)) for number in range(1, count + 1)]
    if color == "gray" or known_count:
        return each
    # Such a model may have learnt from the first three channels, as red, green and blue.
    return [Rendering(np.dstack([image[:, :, :3], np.zeros_like(image[:, :, :1])])[:, :, :3]), *each]
