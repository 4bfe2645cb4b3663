"""The COCO results list."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import msgspec

from covcascade.io.overwrite import writing
from covcascade.io.results.record import DECIMALS, ImagePaths, ImageResult, json_text


def write_coco(output: Path, results: Iterable[ImageResult], category_ids: Mapping[str, int]) -> None:
    with writing(output) as draft, draft.open("wb") as file:
        file.write(b"[")
        separator, paths = b"\n", ImagePaths(output)
        for result in results:
            for entry in _entries(result, paths.of(result), category_ids):
                file.write(separator + msgspec.json.encode(entry))
                separator = b",\n"
        file.write(b"\n]\n")


def _entries(result: ImageResult, path: str, category_ids: Mapping[str, int]) -> Iterator[dict[str, object]]:
    names = result.detections.class_names
    ids, texts, image_id = (
        _ids_of(names, category_ids),
        list(map(json_text, names)),
        json_text(result.image_id),
    )
    picture: dict[str, object] = {
        "file_name": json_text(path),
        "image_size": [int(result.width), int(result.height)],
    }
    if result.frame is not None:
        picture["frame"] = int(result.frame)
    for (x0, y0, x1, y1), score, index, outline, point in result.rows():
        entry = {
            "image_id": image_id,
            "category_id": ids[index],
            "bbox": [x0, y0, round(x1 - x0, DECIMALS), round(y1 - y0, DECIMALS)],
            "score": score,
            "category_name": texts[index],
            **picture,
        }
        if outline:
            entry["segmentation"] = [outline]
        if point:
            entry["keypoints"] = [*point, 2]  # 2 is COCO's word for "labelled and visible".
        yield entry


def _ids_of(names: tuple[str, ...], category_ids: Mapping[str, int]) -> list[int]:
    """The input's id for each class; a class that the input lacks gets an id that it doesn't use."""
    if len(names) == len(category_ids) == 1:  # With one class on each side, the name is no matter.
        return list(category_ids.values())
    known = {name.casefold(): number for name, number in category_ids.items()}
    first_free = max(known.values(), default=0) + 1
    return [known.get(name.casefold(), first_free + index) for index, name in enumerate(names)]
