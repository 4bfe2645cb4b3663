"""Working out, from a sample of a set, which channels show its objects and whether they have colour."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from covcascade.descriptors.cell_maps import window_codes
from covcascade.errors import InputError
from covcascade.imaging.channels import Rendering, all_channels, as_photograph, grey_or_rgb, select
from covcascade.imaging.exposures import best_exposure, find_exposures
from covcascade.imaging.pyramid import build_pyramid
from covcascade.imaging.windows import join_windows, windows_on
from covcascade.records import require
from covcascade.scenes import Scene
from covcascade.training.run import Run

_SAMPLED_SCENES, _OBJECTS_A_SCENE, _BACKGROUNDS_A_SCENE = 16, 64, 128
_SHOWS = 0.3
"""A channel shows a class if it sets it apart from the background by this part of what the best one does."""


@dataclass(frozen=True)
class Look:
    """How a set's images are turned into pictures."""

    color: str
    channels: tuple[int, ...]
    """From 1, or none for grey and colour pictures."""
    channel_count: int
    typical_pixels: float

    def render(self, scene: Scene) -> Rendering:
        image = all_channels(scene.load())
        try:
            if self.channels and image.shape[2] > 1:
                problem = (
                    f"it has {image.shape[2]} channels, where the other images have {self.channel_count}"
                )
                require(image.shape[2] == self.channel_count, problem)
                return select(image, self.channels)
            is_picture = image.shape[2] in (1, 3) or as_photograph(image)
            require(is_picture, f"it has {image.shape[2]} channels, where the other images are grey or RGB")
        except InputError as error:
            raise InputError(f"{scene.name}: {error}") from None
        return Rendering(grey_or_rgb(image))

    def describe(self) -> tuple[str, ...]:
        names = ",".join(map(str, self.channels))
        return (f"Channels: {names} of {self.channel_count}",) if self.channels else ()


def choose_look(scenes: Sequence[Scene], color: str | None, channels: tuple[int, ...], run: Run) -> Look:
    """`color` and `channels` are the user's, if any."""
    pixels, counts, colourful = [], [], []
    for image in run.map(lambda scene: _thumbnail(all_channels(scene.load())), scenes[:_SAMPLED_SCENES]):
        is_picture = image.is_photograph or (image.count == 3 and color in ("rgb", "lab"))
        pixels.append(image.pixels)
        counts.append((image.count, is_picture))
        colourful.append(image.is_colourful)
    typical, several = float(np.mean(pixels)), [each for each in counts if each[0] > 1]
    count, is_picture = Counter(several).most_common(1)[0][0] if several else (1, True)
    require(
        max(channels, default=1) <= count,
        f"there is no channel {max(channels, default=1)}: the images have {count}",
    )
    if count == 1 or (is_picture and channels in ((), (1, 2, 3))):
        return Look(
            color or ("lab" if np.mean(colourful) >= 0.25 else "gray"), (), 3 if count > 2 else 1, typical
        )
    channels = channels or _showing_channels(scenes, count, 1 if color == "gray" else 3, run)
    return Look(color or ("lab" if len(channels) > 1 else "gray"), channels, count, typical)


@dataclass(frozen=True)
class _Thumbnail:
    pixels: int
    count: int
    is_photograph: bool
    is_colourful: bool


def _thumbnail(image: np.ndarray) -> _Thumbnail:
    sample = np.nan_to_num(
        image[::4, ::4, : 3 if image.shape[2] > 2 else 1].astype(float), posinf=0, neginf=0
    )
    is_colourful = bool(np.ptp(sample, axis=2).mean() > 0.1 * sample.std())
    return _Thumbnail(image[:, :, 0].size, image.shape[2], as_photograph(image) is not None, is_colourful)


def _showing_channels(scenes: Sequence[Scene], count: int, most: int, run: Run) -> tuple[int, ...]:
    """Those in which some class looks most unlike the rest of its images."""
    labelled = [scene for scene in scenes if len(scene.boxes)][:_SAMPLED_SCENES]
    samples = [each for each in run.map(lambda scene: _codes(scene, count), labelled) if each]
    require(samples, f"the images with objects do not have the {count} channels of the others")
    codes, classes = (
        np.concatenate([each[0] for each in samples], 2),
        np.concatenate([each[1] for each in samples]),
    )
    codes = (codes - codes[:, :, classes < 0].mean(axis=2, keepdims=True)) / (
        codes.std(axis=2, keepdims=True) + 1
    )
    shares = []
    for own in (codes[:, :, classes == each] for each in np.unique(classes[classes >= 0])):
        chance = own.var(axis=2) / max(own.shape[2] - 1, 1)
        contrasts = (own.mean(axis=2) ** 2 - chance).mean(axis=1)
        shares.append(contrasts / max(contrasts.max(), 1e-9))
    best = np.max(shares, axis=0)
    ranked = np.argsort(-best, kind="stable")[:most].tolist()
    return tuple(sorted(k + 1 for k in ranked if k == ranked[0] or best[k] >= _SHOWS))


def _codes(scene: Scene, count: int) -> tuple[np.ndarray, np.ndarray] | None:
    """(channels, values, windows) on objects and at random, and the windows' classes, or -1."""
    image, rng = all_channels(scene.load()), np.random.default_rng(0)
    if image.shape[2] != count:
        return None
    objects = scene.objects[rng.permutation(len(scene.boxes))[:_OBJECTS_A_SCENE]]
    anywhere = np.resize(windows_on(objects.boxes), _BACKGROUNDS_A_SCENE)
    anywhere["y"], anywhere["x"] = (rng.random((len(anywhere), 2)) * image.shape[:2]).T
    windows, codes = join_windows([windows_on(objects.boxes), anywhere]), []
    for plane in np.split(image, count, axis=2):
        pyramids = build_pyramid(plane, "gray", best_exposure(find_exposures(plane), scene.boxes).levels)
        codes.append(window_codes(pyramids, windows, 1 / 4, 6, 6)[:, : len(windows)])
    return np.array(codes, np.float32), np.r_[objects.classes, np.full(len(anywhere), -1)]
