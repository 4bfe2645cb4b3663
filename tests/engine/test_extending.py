"""What docs/architecture.md promises to whoever changes the engine, and what a library owes its host."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from drawn_sets import ap50, disc, painted

import covcascade
from covcascade.descriptors import catalogue
from covcascade.descriptors.base import Descriptor
from covcascade.imaging.averages import Average, single
from covcascade.records import record

ROOT = Path(__file__).parents[2]
QUICK = {
    "auto": {"geometry": "straight"},
    "paper": {"stages": 4, "candidates": 8, "max_learners": 12},
    "svm": {},
}


@pytest.mark.usefixtures("brief_training")
@pytest.mark.parametrize("recipe", QUICK)
def test_the_manuals_descriptor_works_in_every_recipe(recipe, monkeypatch, tmp_path):
    (example,) = re.findall(
        r"```python\n(@record.*?)```", (ROOT / "docs/architecture.md").read_text("utf-8"), re.S
    )
    names = {
        "record": record,
        "Descriptor": Descriptor,
        "Average": Average,
        "single": single,
        "np": np,
        "__name__": __name__,
    }
    exec(example, names)
    monkeypatch.setitem(
        catalogue.DESCRIPTORS, "slopes", catalogue.Entry(names["Slopes"], "anisotropic", False)
    )
    ramp = lambda y, x, kind: disc(y, x, kind) * (1 + 0.9 * y)  # noqa: E731
    trained = covcascade.train(painted(4, 0, ramp), recipe=recipe, descriptor="slopes", **QUICK[recipe])
    trained.save(tmp_path / "model")
    loaded = covcascade.load(tmp_path / "model")
    assert isinstance(loaded.finder.chosen_patches[0].descriptor, names["Slopes"])
    assert ap50(loaded, painted(2, 1, ramp)) == ap50(trained, painted(2, 1, ramp))


def python(program, folder, **variables):
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"} | variables
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_a_kernel_is_compiled_again_when_a_constant_of_another_file_changes(tmp_path):
    kernels = (
        "from covcascade.simd import kernel\nfrom limits import CELL\n@kernel\ndef cell():\n    return CELL"
    )
    (tmp_path / "kernels.py").write_text(kernels)
    for value in ("4", "5"):
        (tmp_path / "limits.py").write_text(f"CELL = {value}")
        assert python("import kernels; print(kernels.cell())", tmp_path) == value


@pytest.mark.skipif(sys.platform != "linux", reason="sets the cache folder as Linux does")
def test_a_kernel_runs_with_no_folder_to_cache_it_in(tmp_path):
    (tmp_path / "kernels.py").write_text(
        "from covcascade.simd import kernel\n@kernel\ndef one():\n    return 1"
    )
    (tmp_path / "__pycache__").touch()  # In the folder's place, this stops even root from writing.
    nowhere = dict.fromkeys(
        ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "__pycache__" / "x")
    )
    assert python("import kernels; print(kernels.one())", tmp_path, **nowhere) == "1"


def test_the_library_leaves_its_host_alone(tmp_path):
    program = """import gc, sys, tracemalloc
import numpy, numba
def state(): return gc.isenabled(), gc.get_threshold(), sys.stdout.encoding, sys.stdout.errors
before = state()
tracemalloc.start()
import covcascade.imaging.pyramid
peak = tracemalloc.get_traced_memory()[1]
tracemalloc.stop()
from covcascade.io.results import write_results
write_results(None, [])
print(peak < 20e6, state() == before)"""
    assert python(program, tmp_path, PYTHONIOENCODING="latin-1").endswith("True True")
