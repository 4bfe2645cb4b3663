"""A batch as `detect` and the tools show it: progress, failures as they happen, and a closing line."""

import io
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import typer

from covcascade.applications.batch import Batch
from covcascade.atomic import together
from covcascade.cli.terminal import counted, noting_compilation, progress_bar, say
from covcascade.errors import InputError
from covcascade.io.images import frame_count
from covcascade.io.inputs import Source
from covcascade.io.results import ImageResult, check_output
from covcascade.io.video import estimated_frame_count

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
                    done, frame = _place(batch, result)
                    update(done, f"{frame}, {counted(batch.objects, 'object')}")
                    yield result

            stream = watched()
            first = next(stream)  # If nothing can be read, not even a header is written.
            write(itertools.chain([first], stream))
    except KeyboardInterrupt:
        say("Stopped. The same command goes on from here." if batch.is_resumable else "Stopped.")
        raise
    recalled = f" ({batch.recalled:,} from the run that was stopped)" if batch.recalled else ""
    say(f"Found {counted(batch.objects, 'object')} in {counted(batch.pictures, 'picture')}{recalled}.")


def _place(batch: Batch, result: ImageResult) -> tuple[float, str]:
    """The files done, with a fraction for a video or stack, and which of its frames this is."""
    source = batch.inputs.sources[batch.started - 1]
    if result.frame is None or not source.may_have_frames:
        return batch.started, ""
    number, count = result.frame + 1, _frame_count(source) or 0
    if number > count:  # A video's header may not tell, or be wrong.
        return batch.started - 1, f", frame {number:,}"
    return batch.started - 1 + number / count, f", frame {number:,} of {count:,}"


@lru_cache(maxsize=1)
def _frame_count(source: Source) -> int | None:
    with suppress(InputError):
        return estimated_frame_count(source.path) if source.is_video else frame_count(source.path)
    return None


def run_into_folder(batch: Batch, folder: Path, files: Sequence[str], write: Writer) -> None:
    """As `run_batch`, for a tool that writes these files. They appear together."""
    for name in files:
        check_output(folder / name, batch.inputs.protected)

    def write_together(results: Iterable[ImageResult]) -> None:
        with together(folder / name for name in files):
            write(results)

    run_batch(batch, folder / files[0], write_together)
    say(f"Wrote {', '.join(files)} in {folder}.")


def advise_on_sizes(batch: Batch) -> None:
    """For a command that has --scale, --min-size and --max-size."""
    for line in batch.size_tally.advice():
        say(f"note: {line}")


def exit_if_failed(batch: Batch) -> None:
    if batch.failures:
        say(f"{counted(len(batch.failures), 'input')} failed, as named above. The rest are in the results.")
        raise typer.Exit(1)
