"""Searching many images, stacks and videos as one stream of results."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from covcascade import __version__
from covcascade.applications.batch.cluster import map_tasks
from covcascade.applications.batch.journal import Journal, open_journal
from covcascade.applications.batch.overlays import OverlayFile, VideoOverlays, plan_overlays, without_overlays
from covcascade.applications.batch.workers import CAN_FORK, map_brief_tasks
from covcascade.applications.search import Search
from covcascade.atomic import is_stream
from covcascade.detection.sizes import SizeRange, SizeTally
from covcascade.errors import InputError
from covcascade.io.images import frame_count
from covcascade.io.inputs import Source, collect_inputs
from covcascade.io.overwrite import locked
from covcascade.io.results import ImageResult

_MANY = 64


@dataclass(frozen=True, eq=False)
class _Task:
    """One picture on its way through the batch."""

    number: int
    source: Source
    frame: int | None
    key: bytes = b""
    overlay: OverlayFile | None = None
    pixels: np.ndarray | None = None
    """Going out, a frame that was decoded in sequence. Coming back, an annotated video frame."""
    result: ImageResult | None = None
    failure: str | None = None
    is_recalled: bool = False
    sizes: SizeRange | None = None
    """Those that were searched, which follow the file's calibration."""


class Batch:
    """Runs a search over images, folders, stacks, videos and label files, in constant memory.

    `overlays` is a folder for annotated copies. With a Dask `scheduler`, its workers must see the
    inputs and that folder at the same paths as this process.

    >>> import PIL.Image, skimage.data
    >>> from covcascade import load
    >>> coins = getfixture("tmp_path") / "coins.png"
    >>> PIL.Image.fromarray(skimage.data.coins()).save(coins)
    >>> batch = Batch(Search(load("round")), [coins])
    >>> with batch.running() as results:
    ...     [(result.name, result.width, len(result.detections) > 20) for result in results]
    [('coins.png', 384, True)]
    """

    def __init__(
        self,
        search: Search,
        paths: Iterable[str | Path],
        overlays: Path | None = None,
        jobs: int | None = None,
        scheduler: str | None = None,
    ) -> None:
        if scheduler:  # Workers have working folders of their own.
            paths, overlays = map(os.path.abspath, paths), overlays and overlays.absolute()
        self.inputs = collect_inputs(paths)
        if overlays:
            self.inputs = without_overlays(self.inputs, overlays)
        self._overlays = plan_overlays(self.inputs.sources, overlays) if overlays else []
        self.failures: list[str] = []
        """A line for each input that could not be searched to its end."""
        self.started = self.pictures = self.objects = self.recalled = 0
        """Inputs begun, pictures finished, objects found, and pictures taken from the journal."""
        self.size_tally = SizeTally()
        """Tells if the objects crowd an end of the size range."""
        self._search, self._jobs, self._scheduler = search, jobs, scheduler
        self._journal: Journal | None = None

    @property
    def is_resumable(self) -> bool:
        """Whether a journal holds results for a later run to go on from."""
        return self._journal is not None and self._journal.has_results

    @contextmanager
    def running(
        self,
        output: Path | None = None,
        on_failure: Callable[[str], None] | None = None,
        may_fork: bool = False,
    ) -> Iterator[Iterator[ImageResult]]:
        """Yield the results, in order. Write them to `output` inside the block.

        A journal beside `output` outlives a block that is stopped, and the next run goes on from it.
        Meanwhile, other runs to that output are refused. With `may_fork`, many small images are searched
        in forked processes, on Linux and if the program has no other thread.
        """
        with ExitStack() as stack:
            journal = None
            if output is not None and not is_stream(output):
                settings = __version__.encode() + self._search.key()
                stack.enter_context(locked(output))
                journal = self._journal = stack.enter_context(open_journal(output, settings))
            results = self._results(journal, on_failure, may_fork and CAN_FORK)
            stack.callback(results.close)
            yield results

    def _results(
        self, journal: Journal | None, on_failure: Callable[[str], None] | None, may_fork: bool
    ) -> Generator[ImageResult, None, None]:
        sources = self.inputs.sources
        lone = len(sources) == 1 and not self._scheduler and not _has_frames(sources[0])
        finish = _Finisher(self._search, self._jobs if lone else 1)
        # Frames would have to be copied to the processes.
        if (
            may_fork
            and not self._scheduler
            and len(sources) >= _MANY
            and not any(source.may_have_frames for source in sources)
        ):
            tasks = map_brief_tasks(
                finish, self._tasks(journal), self._jobs, lambda task: not task.is_recalled
            )
        else:
            tasks = map_tasks(finish, self._tasks(journal), self._jobs, self._scheduler)
        with closing(tasks), VideoOverlays() as videos:
            for task in tasks:
                self.started = task.number + 1
                if task.result is None or task.sizes is None:
                    self._fail(str(task.failure), on_failure)
                    continue
                if journal and not task.is_recalled:
                    journal.record(task.key, task.result)
                if task.overlay and task.pixels is not None:
                    videos.append(task.overlay, task.source, task.pixels)
                self.pictures += 1
                self.objects += len(task.result.detections)
                self.size_tally.add(task.result.detections.boxes, task.sizes)
                yield task.result
        if not self.pictures:
            raise InputError(f"none of the {len(sources):,} inputs could be searched")

    def _fail(self, failure: str, on_failure: Callable[[str], None] | None) -> None:
        if len(self.inputs.sources) == 1 and not self.pictures:
            raise InputError(failure)
        if failure not in self.failures[-1:]:  # Each frame of a video may fail in the same way.
            self.failures.append(failure)
            if on_failure:
                on_failure(failure)

    def _tasks(self, journal: Journal | None) -> Iterator[_Task]:
        for number, source in enumerate(self.inputs.sources):
            try:
                # A single picture is read by the worker that searches it.
                for frame, pixels in source.frames() if _has_frames(source) else [(source.frame, None)]:
                    overlay = self._overlays[number] if self._overlays else None
                    if overlay and frame is not None and source.frame is None and not source.is_video:
                        overlay = overlay.of_frame(frame)
                    task = _Task(number, source, frame, overlay=overlay, pixels=pixels)
                    yield self._recall(task, journal) if journal else task
            except InputError as error:
                yield _Task(number, source, None, failure=str(error))

    def _recall(self, task: _Task, journal: Journal) -> _Task:
        key = journal.key(task.source, task.frame, task.overlay and task.overlay.path)
        result = journal.recall(key, task.source, task.frame)
        self.recalled += result is not None
        if result and (task.overlay is None or (task.overlay.path.exists() and not task.source.is_video)):
            task = replace(task, overlay=None, pixels=None)
        return replace(task, key=key, result=result, is_recalled=result is not None)


def _has_frames(source: Source) -> bool:
    return source.may_have_frames and (source.is_video or frame_count(source.path) > 1)


class _Finisher:
    """Reads, searches and draws whatever a task still lacks. This is what threads and workers run."""

    def __init__(self, search: Search, jobs: int | None) -> None:
        self._search, self._jobs = search, jobs

    def __call__(self, task: _Task) -> _Task:
        if task.failure:
            return task
        source = task.source
        try:
            search = self._search.for_file(source.path, task.frame or 0)
            task = replace(task, sizes=search.size_range())
            if task.result and task.overlay is None:
                return task
            image = next(source.frames())[1] if task.pixels is None else task.pixels
            found = task.result.detections if task.result else search.find(image, self._jobs)
            picture = search.draw(image, found) if task.overlay else None
        except InputError as error:
            named = str(error) if source.path.name in str(error) else f"{source.path}: {error}"
            return replace(task, pixels=None, result=None, failure=named)
        except MemoryError:
            failure = f"{source.path}: there is not enough memory to search it; try fewer --jobs"
            return replace(task, pixels=None, result=None, failure=failure)
        if task.overlay and picture is not None and not source.is_video:
            task.overlay.save(picture)
            picture = None
        height, width = image.shape[:2]
        result = ImageResult(source.name, source.path, source.image_id, task.frame, height, width, found)
        return replace(task, pixels=picture, result=result)
