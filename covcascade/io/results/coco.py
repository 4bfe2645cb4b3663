"""The COCO results list."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from covcascade.io.overwrite import writing
from covcascade.io.results.record import ImageResult


def write_coco(output: Path, results: Iterable[ImageResult], category_ids: Mapping[str, int]) -> None:
    with writing(output) as draft, draft.open("w", encoding="utf-8") as file:
        file.write("[")
        separator = "\n"
        for result in results:
            for entry in _entries(result, output, category_ids):
                file.write(separator + json.dumps(entry))
                separator = ",\n"
        file.write("\n]\n")


def _entries(
    result: ImageResult, output: Path, category_ids: Mapping[str, int]
) -> Iterator[dict[str, object]]:
    names = result.detections.class_names
    ids = _ids_of(names, category_ids)
    picture = {"file_name": result.path_from(output), "image_size": [int(result.width), int(result.height)]}
    frame = {} if result.frame is None else {"frame": result.frame}
    for (x0, y0, x1, y1), score, index in result.objects():
        yield {
            "image_id": result.image_id,
            "category_id": ids[index],
            "bbox": [x0, y0, round(x1 - x0, 3), round(y1 - y0, 3)],
            "score": score,
            "category_name": names[index],
            **picture,
            **frame,
        }


def _ids_of(names: tuple[str, ...], category_ids: Mapping[str, int]) -> list[int]:
    """The input's id for each class; a class that the input lacks gets an id that it doesn't use."""
    if len(names) == len(category_ids) == 1:  # With one class on each side, the name is no matter.
        return list(category_ids.values())
    known = {name.casefold(): number for name, number in category_ids.items()}
    first_free = max(known.values(), default=0) + 1
    return [known.get(name.casefold(), first_free + index) for index, name in enumerate(names)]
