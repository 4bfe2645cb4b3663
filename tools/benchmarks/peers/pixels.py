"""The image types that the peers accept."""

import numpy as np


def as_bytes(image: np.ndarray) -> np.ndarray:
    """8 bits a channel. Deeper images seldom fill their range, so they are stretched."""
    if image.dtype != np.uint8:
        values = image.astype(np.float32) - image.min()
        image = (values * (255 / (values.max() or 1))).round().astype(np.uint8)
    return np.ascontiguousarray(image)


def as_rgb(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 3 else np.dstack([image] * 3)
