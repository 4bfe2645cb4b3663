"""A real scheduler and two worker processes, all on loopback."""

import socket
import subprocess
import sys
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
def workers(scheduler, tmp_path_factory):
    command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address]
    command += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    command += ["--nthreads", "1", "--no-nanny"]
    elsewhere = tmp_path_factory.mktemp("workers")
    processes = [subprocess.Popen(command, cwd=elsewhere) for _ in range(2)]
    try:
        with distributed.Client(scheduler, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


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
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 1)
    with pytest.raises(InputError, match="no workers"):
        list(cluster.map_tasks(abs, [1], scheduler=scheduler.scheduler_address))


def test_a_scheduler_that_does_not_answer_is_reported(monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(InputError, match="cannot reach"):
            list(cluster.map_tasks(abs, [1], scheduler=address))
