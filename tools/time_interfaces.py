"""Time the library, the commands and the tools, and print the tables of docs/timings.md.

It needs the `test` and `benchmark` extras, and a quiet machine.
"""

import argparse
import contextlib
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.timings import commands, labels, library, scale
from benchmarks.timings.measuring import print_rows

TABLES = {
    "start-up": commands.start_up,
    "library": library.features,
    "kinds": library.kinds,
    "training": library.training,
    "commands": commands.features,
    "formats": labels.formats,
    "many-boxes": labels.many_boxes,
    "log-map": scale.log_map,
    "regions": scale.regions,
    "large-images": scale.large_images,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="*", choices=TABLES, default=list(TABLES))
    parser.add_argument("--clips", nargs="+", type=Path, help="also time `pedestrian` on these videos")
    options = parser.parse_args()
    tables = {name: TABLES[name] for name in options.tables}
    if options.clips:
        tables["video"] = partial(scale.video, [clip.resolve() for clip in options.clips])
    for name, rows in tables.items():
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            print_rows(name, rows())


if __name__ == "__main__":
    main()
