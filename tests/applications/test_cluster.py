"""A real scheduler and two worker processes, all on loopback."""

import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from PIL import Image

from covcascade import synthetic
from covcascade.applications.batch import Batch, cluster
from covcascade.applications.search import Search
from covcascade.errors import InputError

distributed = pytest.importorskip("distributed")


@pytest.fixture
def scheduler():
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "processes": False}
    with distributed.LocalCluster(n_workers=0, scheduler_kwargs={"dashboard": False}, **options) as local:
        yield local


@pytest.fixture
def start_worker(scheduler, tmp_path_factory):
    processes = []

    def start(package=None):
        """`package` is the source of a module that the worker finds in place of covcascade."""
        command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address]
        command += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
        elsewhere = tmp_path_factory.mktemp("worker")
        if package:
            (elsewhere / "covcascade.py").write_text(package)
        processes.append(subprocess.Popen([*command, "--nthreads", "1", "--no-nanny"], cwd=elsewhere))
        with distributed.Client(scheduler, set_as_default=False) as client:
            client.wait_for_workers(len(processes), timeout=120)
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def workers(start_worker):
    return [start_worker(), start_worker()]


def test_results_equal_the_local_runs_also_when_a_worker_is_killed(
    detector, scheduler, workers, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for scene in synthetic.micrographs(24, seed=5, shape=(128, 160)).scenes:
        Image.fromarray(scene.load()).save(scene.name)
    Path("unreadable.png").write_bytes(b"")

    def run(address, kill_at=None):
        batch, seen = Batch(Search(detector), ["."], scheduler=address), []
        with batch.running() as results:
            for result in results:
                found = result.detections
                seen.append((result.name, result.image_id, found.boxes.tolist(), found.scores.tolist()))
                if len(seen) == kill_at:
                    workers[0].kill()
        assert len(batch.failures) == 1 and "unreadable.png" in batch.failures[0]
        return seen

    local = run(None)
    assert len(local) == 24 and any(boxes for _, _, boxes, _ in local)
    assert run(scheduler.scheduler_address) == local
    assert run(scheduler.scheduler_address, kill_at=4) == local
    assert len(scheduler.scheduler.workers) == 1


def test_a_scheduler_with_no_workers_is_reported(scheduler, monkeypatch):
    monkeypatch.setattr(cluster, "_PATIENCE_SECONDS", 1)
    with pytest.raises(InputError, match="no workers"):
        list(cluster.map_tasks(abs, [1], scheduler=scheduler.scheduler_address))


def test_a_scheduler_that_does_not_answer_is_reported(monkeypatch):
    monkeypatch.setattr(cluster, "_PATIENCE_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(InputError, match="cannot reach"):
            list(cluster.map_tasks(abs, [1], scheduler=address))


@pytest.mark.parametrize(
    ("package", "message"),
    [("__version__ = '0.0.1'", "has covcascade 0.0.1"), ("raise ImportError", "cannot import covcascade")],
)
def test_a_worker_without_this_version_is_reported(scheduler, start_worker, package, message):
    start_worker(package)
    with pytest.raises(InputError, match=f"the worker at .* {message}"):
        list(cluster.map_tasks(abs, [1], scheduler=scheduler.scheduler_address))


def test_a_scheduler_without_this_version_is_reported(scheduler, monkeypatch):
    monkeypatch.setattr(cluster, "__version__", "99")
    with pytest.raises(InputError, match=r"the scheduler has covcascade .*install version 99"):
        list(cluster.map_tasks(abs, [1], scheduler=scheduler.scheduler_address))


@pytest.mark.parametrize("in_order", [True, False])
def test_the_loss_of_the_last_worker_is_reported(scheduler, start_worker, monkeypatch, in_order):
    monkeypatch.setattr(cluster, "_POLL_SECONDS", 0.1)
    worker = start_worker()
    results = cluster.map_tasks(time.sleep, [0, *[0.2] * 200], None, scheduler.scheduler_address, in_order)
    next(results)
    worker.kill()
    monkeypatch.setattr(cluster, "_PATIENCE_SECONDS", 0.3)
    with pytest.raises(InputError, match="no workers left"):
        list(results)
