"""Random changes to windows that leave their objects what they are."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from covcascade.geometry.boxes import log_aspects
from covcascade.imaging.orientation import oriented
from covcascade.imaging.pyramid import Pyramids
from covcascade.training.training_set import TrainingSet

_LEAN, _WOBBLE = 0.08, 0.15
_ODDEST = 6
_RECOLOURED, _FAINTEST = 0.15, 1.8


def jittered(
    windows: np.ndarray, rng: np.random.Generator, shift: float | np.ndarray, growth: float | np.ndarray
) -> np.ndarray:
    """Moved by up to ±`shift` of their size, and resized by up to ±`growth` in the logarithm."""
    result = windows.copy()
    across, down, outward = rng.uniform(-1, 1, (3, len(windows)))
    result["x"] += across * shift * windows["size"]
    result["y"] += down * shift * windows["size"]
    result["size"] *= np.exp(outward * growth)
    return result


@dataclass(frozen=True)
class Augmentation:
    turns: bool
    """Whether objects come at any angle."""
    any_hue: bool
    """Whether objects come in any colour."""
    invert: bool
    crops: bool
    mirrors: bool = True
    """Whether an object's mirror image is one of its kind."""
    _: KW_ONLY
    fading: float = 0.0
    """The part of the windows that lose much of their contrast, for labels too few to show faint objects."""
    inverting: float = 0.0
    """The part of the windows that swap light and dark, for labels too few to show that none do."""
    disguising: float = 0.0
    """The part of the background that gets other colours, for labels too few to show what else there is."""
    reshaping: float = 0.0
    """The part of their object's stretch that some windows take on, as those of a second look do."""

    def posed(self, windows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        count, result = len(windows), windows.copy()
        result["mirror"] = rng.choice([-1, 1], count) if self.mirrors else 1
        if self.turns:  # Between quarter turns a window would see past a crop's corners.
            result["angle"] = (
                rng.integers(0, 4, count) * np.pi / 2 if self.crops else rng.uniform(-np.pi, np.pi, count)
            )
        else:
            result["angle"] = rng.normal(0, _LEAN, count)
        return result

    @property
    def orients(self) -> bool:
        """Whether later stages see windows turned to their dominant direction."""
        return self.turns and not self.crops

    def aligned(self, pyramids: Pyramids, windows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Turned as the stages that follow the dense scan see them."""
        if not self.orients:
            return windows
        count, result = len(windows), oriented(pyramids, windows)
        result["angle"] += np.pi * rng.integers(0, 2, count) + rng.normal(0, _WOBBLE, count)
        return result

    def varied(self, windows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.tinted(self.posed(windows, rng), rng)

    def tinted(self, windows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        count, result = len(windows), windows.copy()
        # A crop is stretched to its own levels, and has more contrast than it had in its scene.
        gain = np.exp(rng.normal(-0.5 if self.crops else -0.05, 0.4 if self.crops else 0.25, count))
        if self.fading:
            gain *= np.exp((rng.random(count) < self.fading) * rng.uniform(-_FAINTEST, 0, count))
        result["gain"] = gain * (rng.choice([-1, 1], count) if self.invert else 1)
        if self.inverting:
            result["gain"][rng.random(count) < self.inverting] *= -1
        result["lift"] = rng.normal(0, 0.08, count)
        coloured = rng.random(count) > 0.08  # So that a colour model copes with grey images.
        result["saturation"] = coloured * gain * np.exp(rng.normal(0, 0.25, count))
        result["u_shift"], result["v_shift"] = coloured * rng.normal(0, 0.025, (2, count))
        if self.any_hue:
            result["hue"] = (rng.random(count) < _RECOLOURED) * rng.uniform(-np.pi, np.pi, count)
        return result

    def disguised(self, windows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """In any hue, either way round and with more contrast, which leaves background what it is."""
        count, result = len(windows), windows.copy()
        result["hue"] = rng.uniform(-np.pi, np.pi, count)
        result["gain"] *= np.exp(rng.uniform(0, 0.7, count)) * rng.choice([-1, 1], count)
        result["saturation"] *= np.exp(rng.uniform(0, 1, count))
        result["lift"] += rng.normal(0, 0.1, count)
        return result


def draw_objects(
    data: TrainingSet, rng: np.random.Generator, count: int, odd_weight: float = 0.0
) -> np.ndarray:
    """Indices into `data.objects`. `odd_weight` favours the small and slender, like slivers at the frame."""
    sizes, aspects = np.log(data.object_windows["size"]), log_aspects(data.objects.boxes)
    small, slender = ((each - np.median(each)) / (each.std() + 0.1) for each in (sizes, aspects))
    oddness = np.minimum(np.minimum(small, 0) ** 2 + slender**2, _ODDEST) * (1 - data.scarcity)
    return draw_classes(data.objects.classes, rng, count, 1 + odd_weight * oddness)


def draw_classes(
    classes: np.ndarray, rng: np.random.Generator, count: int, weights: np.ndarray | float = 1.0
) -> np.ndarray:
    """Indices into `classes`, with rare ones drawn more often than their share."""
    shares = np.bincount(classes)[classes] ** -0.5 * weights
    return rng.choice(len(shares), count, p=shares / shares.sum())
