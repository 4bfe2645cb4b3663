import itertools
import multiprocessing
import os
import signal
import subprocess
import sys
import threading

import pytest
from bright_boxes import BrightBoxes, row_of
from PIL import Image

from covcascade.applications.batch import Batch, workers
from covcascade.applications.batch.workers import CAN_FORK, map_brief_tasks
from covcascade.applications.search import Search
from covcascade.errors import InputError
from covcascade.parallel import stop_idle_threads

pytestmark = [
    pytest.mark.skipif(not CAN_FORK, reason="only Linux forks"),
]


@pytest.fixture(autouse=True)
def every_task_is_brief(monkeypatch):
    monkeypatch.setattr(workers, "_BRIEF_SECONDS", 1e9)
    stop_idle_threads()
    others, count = threading.active_count() - 1, threading.active_count  # Earlier tests may leave some.
    monkeypatch.setattr(threading, "active_count", lambda: count() - others)


def test_brief_tasks_move_to_processes_and_keep_their_order():
    numbers, places = zip(*map_brief_tasks(lambda n: (n, os.getpid()), range(101), 2), strict=True)
    assert numbers == tuple(range(101))
    assert set(places[:8]) == {os.getpid()}
    assert os.getpid() not in places[8:]
    assert not multiprocessing.active_children()


def test_long_tasks_stay_on_threads(monkeypatch):
    monkeypatch.setattr(workers, "_BRIEF_SECONDS", -1)
    assert set(map_brief_tasks(lambda _: os.getpid(), range(30), 2)) == {os.getpid()}


def test_only_tasks_that_are_work_are_timed():
    places = list(map_brief_tasks(lambda _: os.getpid(), range(99), 2, lambda n: n >= 50))
    assert set(places[:58]) == {os.getpid()} and os.getpid() not in places[58:]


def test_nothing_forks_while_another_thread_runs():
    (other := threading.Timer(60, int)).start()
    try:
        assert set(map_brief_tasks(lambda _: os.getpid(), range(30), 2)) == {os.getpid()}
    finally:
        other.cancel()
        other.join()


def test_the_command_forks_with_no_other_thread_even_under_a_progress_bar(tmp_path):
    for number in range(70):
        Image.fromarray(row_of(1)).save(tmp_path / f"{number}.png")
    program = """import os, sys, threading, covcascade.cli, covcascade.applications.batch.workers as workers
workers._BRIEF_SECONDS, sys.stderr.isatty = 1e9, lambda: True
os.register_at_fork(before=lambda: print(threading.active_count(), flush=True))
covcascade.cli.main()"""
    command = [sys.executable, "-c", program, "detect", "round", ".", "-o", "out.csv", "--jobs", "2"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout.split() == [b"1"] * 2


def test_a_killed_worker_is_reported():
    with pytest.raises(InputError, match="worker process was killed"):
        list(map_brief_tasks(lambda n: n == 50 and os.kill(os.getpid(), signal.SIGKILL), range(99), 2))


def test_workers_end_with_a_killed_parent():
    program = """import itertools, os
from covcascade.applications.batch.workers import map_brief_tasks
for n, place in map_brief_tasks(lambda n: (n, os.getpid()), itertools.count(), 2):
    if n > 99 and place != os.getpid():
        os.kill(os.getpid(), 9)"""
    # This returns only when every process that holds the output pipe has ended.
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60).returncode == -9


def test_a_forked_batch_reports_bad_files_and_goes_on_after_a_stop(tmp_path):
    (folder := tmp_path / "images").mkdir()
    for number in range(400):
        Image.fromarray(row_of(number % 6)).save(folder / f"{number:03}.png")
    (folder / "380.png").write_bytes(b"damaged")
    batch, output = Batch(Search(BrightBoxes()), [folder], jobs=2), tmp_path / "out.csv"
    with pytest.raises(KeyboardInterrupt), batch.running(output, may_fork=True) as results:
        list(itertools.islice(results, 350))
        assert len(multiprocessing.active_children()) == 2
        raise KeyboardInterrupt
    assert not multiprocessing.active_children()
    batch = Batch(Search(BrightBoxes()), [folder], jobs=2)
    with batch.running(output, may_fork=True) as results:
        assert [len(result.detections) for result in results] == [n % 6 for n in range(400) if n != 380]
    assert batch.recalled == 350
    assert ["380.png" in failure for failure in batch.failures] == [True]
