"""Messages and progress on standard error, and tables on standard output. No text is read as markup."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

_DRAW_SECONDS, _LOG_SECONDS = 0.1, 10.0


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """The first row is the headings."""
    from rich.console import Console
    from rich.table import Column, Table

    columns = [Column(heading, justify="right") for heading in rows[0]]
    columns[0].justify = "left"
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows[1:]:
        table.add_row(*row)
    # Wide enough that no figure is ever shortened to fit.
    Console(markup=False, emoji=False, highlight=False, width=10_000).print(table)


def noting_compilation() -> AbstractContextManager[object]:
    from covcascade.simd.notice import announcing_compilation

    return announcing_compilation(
        lambda: say("Compiling for this processor. It takes a moment, and later runs reuse the result.")
    )


@contextmanager
def progress_bar(noun: str, total: int, hidden: bool = False) -> Iterator[Callable[[float, str], None]]:
    """Yield a function that takes the number done and a remark. A log file gets a line now and then."""
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.BarColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        auto_refresh=False,  # That would take a thread, and a batch forks only where there is no other.
        transient=True,
        redirect_stdout=False,
        disable=hidden or not sys.stderr.isatty(),
    )
    task = bar.add_task(f"0 of {total:,} {noun}", total=total)
    pause = _LOG_SECONDS if bar.disable else _DRAW_SECONDS
    due = time.monotonic() + (pause if bar.disable else 0)

    def update(done: float, remark: str) -> None:
        nonlocal due
        if hidden or time.monotonic() < due:
            return
        due, line = time.monotonic() + pause, f"{int(done):,} of {total:,} {noun}{remark}"
        if bar.disable:
            say(line)
        else:
            bar.update(task, completed=done, description=line, refresh=True)

    with nullcontext() if bar.disable else bar:  # Older Rich prints an empty line even so.
        yield update


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
