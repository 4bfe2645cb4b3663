"""Results as label images: images/ and masks/."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from covcascade.io.files import IMAGE_SUFFIXES, list_files
from covcascade.io.overwrite import check_replaceable
from covcascade.io.results.folder import FolderFormat
from covcascade.io.results.record import ImageResult
from covcascade.io.tables import write_rows


class Masks(FolderFormat):
    label_suffix = ".tif"
    image_folder, label_folder = "images", "masks"

    def check(self, output: Path, pictures: Sequence[Path], class_names: Sequence[str]) -> None:
        if (output / self.label_folder).is_dir():
            for path in list_files(output / self.label_folder, IMAGE_SUFFIXES):
                check_replaceable(path)

    def write_labels(self, path: Path, result: ImageResult, picture: Path) -> None:
        """The label image, and beside it a table of each value's class and score."""
        import tifffile

        found = result.detections
        mask = found.to_mask((result.height, result.width))
        depth = np.uint16 if len(found) < 2**16 else np.uint32
        tifffile.imwrite(path, mask.astype(depth), compression="zlib", compressionargs={"level": 1})
        names = [found.class_names[index] for index in found.classes.tolist()]
        rows = zip(range(1, len(found) + 1), names, found.scores.astype(float).round(7).tolist(), strict=True)
        with path.with_suffix(".csv").open(
            "w", encoding="utf-8", errors="surrogateescape", newline=""
        ) as file:
            write_rows(file, ("value", "class", "score"), rows)
