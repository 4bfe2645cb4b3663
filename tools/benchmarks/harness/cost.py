"""The time and memory that a command takes."""

import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import psutil

SAMPLE_SECONDS = 0.05
LOG_LINES_SHOWN = 15


class CommandError(RuntimeError):
    """The message is the end of the failed command's output."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int
    """The most resident memory seen in the process and its children together."""


def run_measured(command: Sequence[str], environment: Mapping[str, str] | None = None) -> Cost:
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        with psutil.Popen(command, stdout=log, stderr=subprocess.STDOUT, env=environment) as process:
            try:
                peak = _peak_bytes_until_exit(process)
            finally:
                # Native code can ignore Ctrl-C, and would then outlive the benchmark.
                if process.poll() is None:
                    process.kill()
        if process.returncode:
            log.seek(0)
            raise CommandError("".join(log.readlines()[-LOG_LINES_SHOWN:]) or f"exit {process.returncode}")
    return Cost(time.perf_counter() - start, peak)


def _peak_bytes_until_exit(process: psutil.Popen) -> int:
    peak = 0
    while process.poll() is None:
        with suppress(psutil.Error):  # A process may end while it is being read.
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(SAMPLE_SECONDS)
    return peak
