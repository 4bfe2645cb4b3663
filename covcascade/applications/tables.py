"""Writing a second table while the results stream into the first."""

import pickle
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from covcascade.io.results import write_table

Row = Sequence[object]


@contextmanager
def side_table(path: Path, header: Sequence[str]) -> Iterator[Callable[[Row], None]]:
    """Yield a function that adds a row. Rows wait on disk, and the table appears when the block finishes."""
    with tempfile.TemporaryFile() as spool:
        yield lambda row: pickle.dump(row, spool)
        end = spool.tell()
        spool.seek(0)
        write_table(path, header, (pickle.load(spool) for _ in iter(spool.tell, end)))
