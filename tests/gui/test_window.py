"""The plugin's tests run apart, so that Qt's threads and napari's settings touch nothing else."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from covcascade.gui.launch import has_display

ROOT = Path(__file__).parents[2]


def test_the_plugin_in_a_real_window(tmp_path):
    if not importlib.util.find_spec("napari"):
        pytest.skip("napari is absent: install the gui extra")
    screen = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1280x800x24"]
    if not shutil.which(screen[0]):
        screen = []
    if not (screen or has_display()):
        pytest.skip("there is no display: install Xvfb and Mesa, as .ci/run does")
    environment = os.environ | {
        "NAPARI_CONFIG": str(tmp_path / "napari.yaml"),
        "PYTHONPATH": os.pathsep.join(map(str, (ROOT, ROOT / "tools"))),
        **({"QT_QPA_PLATFORM": "xcb"} if screen else {}),
    }
    command = [*screen, sys.executable, "-m", "pytest", "-x", str(Path(__file__).with_name("in_window.py"))]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
@pytest.mark.parametrize(
    ("words", "problem"),
    [([], "no display"), (["absent"], "absent: no such file"), (["--from", "round"], "need a FOLDER")],
)
def test_the_command_names_a_problem_before_it_opens_a_window(words, problem):
    environment = {name: value for name, value in os.environ.items() if not name.endswith("DISPLAY")}
    command = [sys.executable, "-m", "covcascade", "gui", *words]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 1 and problem in done.stderr and done.stderr.count("\n") == 1
