import multiprocessing
import threading
import time

import pytest

from covcascade.parallel import ordered_map


def squares(count):
    return list(ordered_map(lambda n: n * n, range(count), 2))


def test_a_map_inside_a_map_has_threads_of_its_own():
    assert list(ordered_map(squares, range(9), 2)) == [[n * n for n in range(count)] for count in range(9)]


def test_no_call_goes_on_after_a_map_is_closed():
    started, ended = [], []
    results = ordered_map(lambda n: (started.append(n), time.sleep(0.02), ended.append(n)), range(99), 2)
    next(results)
    results.close()
    assert sorted(started) == sorted(ended)
    assert len(started) < 10


def test_threads_do_not_pile_up():
    before = threading.active_count()
    for _ in range(50):
        squares(9)
    assert threading.active_count() <= before + 2


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="there is no fork here")
@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_forked_process_does_not_wait_for_its_parents_threads():
    squares(9)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(squares, (4,)).get(timeout=60) == [0, 1, 4, 9]
