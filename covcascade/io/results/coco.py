"""The COCO results list."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from covcascade.io.overwrite import writing
from covcascade.io.results.record import ImagePaths, ImageResult


def write_coco(output: Path, results: Iterable[ImageResult], category_ids: Mapping[str, int]) -> None:
    with writing(output) as draft, draft.open("w", encoding="utf-8") as file:
        file.write("[")
        separator, paths = "\n", ImagePaths(output)
        for result in results:
            if entries := _entries(result, paths.of(result), category_ids):
                file.write(separator + ",\n".join(entries))
                separator = ",\n"
        file.write("\n]\n")


def _entries(result: ImageResult, path: str, category_ids: Mapping[str, int]) -> list[str]:
    """A JSON object for each detection. What they share is encoded once."""
    names = result.detections.class_names
    picture = {"file_name": path, "image_size": [int(result.width), int(result.height)]}
    frame = {} if result.frame is None else {"frame": result.frame}
    heads = [
        json.dumps({"image_id": result.image_id, "category_id": n})[:-1] for n in _ids_of(names, category_ids)
    ]
    tails = [json.dumps({"category_name": name, **picture, **frame})[1:] for name in names]
    return [
        f'{heads[index]}, "bbox": {[x0, y0, round(x1 - x0, 3), round(y1 - y0, 3)]}, '
        f'"score": {score}, {tails[index]}'
        for (x0, y0, x1, y1), score, index in result.objects()
    ]


def _ids_of(names: tuple[str, ...], category_ids: Mapping[str, int]) -> list[int]:
    """The input's id for each class; a class that the input lacks gets an id that it doesn't use."""
    if len(names) == len(category_ids) == 1:  # With one class on each side, the name is no matter.
        return list(category_ids.values())
    known = {name.casefold(): number for name, number in category_ids.items()}
    first_free = max(known.values(), default=0) + 1
    return [known.get(name.casefold(), first_free + index) for index, name in enumerate(names)]
