"""The kernels again, compiled in other ways."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from llvmlite.binding import get_host_cpu_features

import covcascade

HERE = Path(__file__).parent
KERNEL_TESTS = [str(path) for path in sorted(HERE.glob("test_kernel_*.py"))]


def run(arguments, folder, **variables):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder)} | variables
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)


def test_no_kernel_reads_or_writes_out_of_bounds(tmp_path):
    tests = [*KERNEL_TESTS, str(HERE / "test_detecting.py"), str(HERE / "test_model_files.py")]
    result = run(["-m", "pytest", "-qx", "-p", "no:cacheprovider", *tests], tmp_path, NUMBA_BOUNDSCHECK="1")
    assert result.returncode == 0, result.stdout + result.stderr


def test_bounds_checks_cover_vector_loads(tmp_path):
    program = "from covcascade.simd.linear import add_dot; import numpy as n; add_dot(*n.ones((3, 17), 'f'))"
    assert "IndexError" in run(["-c", program], tmp_path, NUMBA_BOUNDSCHECK="1").stderr


def test_kernels_are_right_on_the_plainest_processor(tmp_path):
    arguments = ["-m", "pytest", "-qx", "-p", "no:cacheprovider", *KERNEL_TESTS]
    result = run(arguments, tmp_path, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="")
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.skipif(not get_host_cpu_features().get("avx2"), reason="this processor cannot run it")
def test_the_row_sampler_is_right_with_avx2_alone(tmp_path):
    arguments = ["-m", "pytest", "-qx", "-p", "no:cacheprovider", *KERNEL_TESTS, "-k", "cell_maps"]
    result = run(arguments, tmp_path, NUMBA_CPU_NAME="x86-64", NUMBA_CPU_FEATURES="+avx,+avx2,+fma")
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.skipif(platform.system() != "Linux", reason="sets the cache folder as Linux does")
def test_a_read_only_install_caches_kernels_elsewhere(tmp_path):
    copy = tmp_path / "site" / "covcascade"
    shutil.copytree(Path(covcascade.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    for package in copy.rglob("__init__.py"):
        (package.parent / "__pycache__").touch()  # In the folder's place, this stops even root from writing.
    program = f"import sys; sys.path.insert(0, {str(copy.parent)!r}); from covcascade import spd; "
    program += "print(spd.log_map([[[1.0]]], [[1.0]]).shape)"
    result = run(["-c", program], "", XDG_CACHE_HOME=str(tmp_path / "cache"))
    assert result.stdout.strip() == "(1, 1)", result.stderr
    assert list((tmp_path / "cache").rglob("*.nbc"))
