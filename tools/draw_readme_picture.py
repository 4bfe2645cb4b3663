"""Draw docs/detections.jpg: the outlines of two shipped models on scikit-image's sample photographs."""

from pathlib import Path

import numpy as np
from skimage import data

import covcascade
from covcascade.drawing import save_picture

_HEIGHT = 404


def panel(model: str, image: np.ndarray, min_score: float | None = None) -> np.ndarray:
    found = covcascade.load(model).detect(image, min_score, outlines=True)
    return found.overlay(numbers=False).draw(image, _HEIGHT / len(image))


def main() -> None:
    coins, gravel = panel("round", data.coins()), panel("objects", data.gravel()[:202, :256], 0.8)
    gap = np.full((_HEIGHT, 8, 3), 255, np.uint8)
    save_picture(Path(__file__).parents[1] / "docs" / "detections.jpg", np.hstack([coins, gap, gravel]))


if __name__ == "__main__":
    main()
