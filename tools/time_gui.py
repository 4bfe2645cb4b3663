"""Measure the napari plugin, and print the tables of docs/gui.md.

`round` and `edits` need the `gui` extra, a display, as from `xvfb-run`, and a quiet machine.
"""

import argparse
from pathlib import Path

from benchmarks.timings.measuring import print_rows

TABLES = ("round", "edits", "clicks")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the benchmark sets")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument(
        "--sets", nargs="+", default=["monuseg", "colonies", "foam"], help="`round` takes the first"
    )
    parser.add_argument("--seeds", type=int, default=3, help="how many simulated users")
    parser.add_argument(
        "--models", type=Path, help="a folder that keeps the models of all labels for a later run"
    )
    options = parser.parse_args()
    folders = [options.data / name for name in options.sets]
    for table in options.tables:
        if table == "clicks":
            from benchmarks.annotating.clicks import clicks

            print_rows(table, clicks(folders, options.seeds, options.models))
        else:
            from benchmarks.annotating import latency

            print_rows(
                table, latency.edits() if table == "edits" else latency.rounds(folders[0] / "train.json")
            )


if __name__ == "__main__":
    main()
