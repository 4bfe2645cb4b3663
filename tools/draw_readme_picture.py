"""Draw docs/detections.jpg: the shipped `round` model on a photograph and on a synthetic micrograph."""

from pathlib import Path

import numpy as np
from skimage import data

import covcascade
from covcascade.drawing import save_picture
from covcascade.synthetic import micrograph


def main() -> None:
    detector, coins = covcascade.load("round"), data.coins()
    bubbles, _ = micrograph(np.random.default_rng(0), coins.shape)
    panels = [detector.detect(image).draw(image, numbers=False) for image in (coins, bubbles)]
    gap = np.full((len(coins), 8, 3), 255, np.uint8)
    save_picture(
        Path(__file__).parents[1] / "docs" / "detections.jpg", np.hstack([panels[0], gap, panels[1]])
    )


if __name__ == "__main__":
    main()
