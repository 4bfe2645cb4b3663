"""Training each detector once, and keeping its model with what it cost."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.harness.cost import Cost, run_measured

TOOLS_FOLDER = Path(__file__).resolve().parents[2]
ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)


@dataclass(frozen=True)
class Trained:
    path: Path
    cost: Cost


@dataclass(frozen=True)
class Models:
    """A model that is already in `folder` is reused, whatever settings made it."""

    folder: Path
    referee: Path
    seed: int
    jobs: int
    our_seconds: float | None
    peer_seconds: float

    def path(self, labels: Path, name: str) -> Path:
        folder = self.folder / labels.parent.name
        folder.mkdir(parents=True, exist_ok=True)
        return folder / f"{name}.model"

    def ours(self, labels: Path) -> Trained:
        model = self.path(labels, "covcascade")
        arguments = ["covcascade", "train", labels, "-o", model, "--seed", self.seed, "--jobs", self.jobs]
        budget = [] if self.our_seconds is None else ["--time", self.our_seconds]
        return _trained(model, [*arguments, *budget], os.environ)

    def peer(self, name: str, labels: Path) -> Trained:
        model = self.path(labels, name)
        search_path = os.pathsep.join(filter(None, [str(TOOLS_FOLDER), os.environ.get("PYTHONPATH")]))
        return _trained(
            model,
            [
                "benchmarks.harness.train_peer",
                name,
                labels,
                model,
                self.referee,
                self.peer_seconds,
                self.seed,
            ],
            os.environ | ONE_THREAD | {"PYTHONPATH": search_path},
        )


def _trained(model: Path, module_and_arguments: Sequence[object], environment: Mapping[str, str]) -> Trained:
    record = model.with_suffix(".json")
    if not (model.exists() and record.exists()):
        record.unlink(missing_ok=True)
        cost = run_measured([sys.executable, "-m", *map(str, module_and_arguments)], environment)
        record.write_text(json.dumps(asdict(cost)))
    return Trained(model, Cost(**json.loads(record.read_text())))
