"""A batch as `detect` and the tools show it: progress, failures as they happen, and a closing line."""

import io
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import typer

from covcascade.applications.batch import Batch
from covcascade.cli.terminal import counted, noting_compilation, progress_bar, say
from covcascade.io.results import ImageResult, check_output

Writer = Callable[[Iterable[ImageResult]], None]


def run_batch(batch: Batch, output: Path | None, write: Writer) -> None:
    """`write` puts the results in `output`, or on standard output if that is None."""
    shares_screen = output is None and sys.stdout.isatty()
    if output is None and isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected to a file, the table must read back like one.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape", newline="")
    try:
        with (
            noting_compilation(),
            progress_bar("files", len(batch.inputs.sources), shares_screen) as update,
            batch.running(output, lambda failure: say(f"error: {failure}"), may_fork=True) as results,
        ):

            def watched() -> Iterator[ImageResult]:
                for result in results:
                    frame = "" if result.frame is None else f", frame {result.frame:,}"
                    update(batch.started - (result.frame is not None), f"{frame}, {batch.objects:,} objects")
                    yield result

            stream = watched()
            first = next(stream)  # If nothing can be read, not even a header is written.
            write(itertools.chain([first], stream))
    except KeyboardInterrupt:
        say("Stopped." if output is None else "Stopped. The same command goes on from here.")
        raise
    recalled = f" ({batch.recalled:,} from the run that was stopped)" if batch.recalled else ""
    say(f"Found {counted(batch.objects, 'object')} in {counted(batch.pictures, 'picture')}{recalled}.")


def run_into_folder(batch: Batch, folder: Path, files: Sequence[str], write: Writer) -> None:
    """As `run_batch`, for a tool that writes these files."""
    for name in files:
        check_output(folder / name, batch.inputs.protected)
    run_batch(batch, folder / files[0], write)
    say(f"Wrote {', '.join(files)} in {folder}.")


def exit_if_failed(batch: Batch) -> None:
    if batch.failures:
        say(f"{counted(len(batch.failures), 'input')} failed, as named above. The rest are in the results.")
        raise typer.Exit(1)
