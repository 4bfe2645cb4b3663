"""The script that repeats the moments paper's experiments."""

import runpy
import signal
import sys
from pathlib import Path

import pytest

TOOLS = Path(__file__).parents[2] / "tools"


@pytest.fixture
def run_tool(benchmark_data, tmp_path, monkeypatch, capsys):
    def run(name, *options):
        monkeypatch.syspath_prepend(TOOLS)
        monkeypatch.setattr(signal, "signal", lambda *_: None)
        monkeypatch.setattr(sys, "argv", [name, str(benchmark_data), "-o", str(tmp_path), *options])
        with pytest.raises(SystemExit) as stop:
            runpy.run_path(str(TOOLS / name), run_name="__main__")
        assert not stop.value.code
        return capsys.readouterr().out.splitlines()

    return run


def test_isotropic_rm_is_steadier_under_rotation_than_cm(run_tool, tmp_path):
    rows = {
        " ".join(words[:2]): words[2:]
        for words in map(str.split, run_tool("moments_paper.py", "--seeds", "1"))
    }
    (_, rm_area, _, rm_spread), (_, cm_area, _, cm_spread) = (
        rows["RM isotropic"][:4],
        rows["CM isotropic"][:4],
    )
    assert float(rm_area) > float(cm_area) + 0.1 and float(rm_spread) < float(cm_spread) / 2
    assert (tmp_path / "moments.html").read_text("utf-8").count("<img") == 5
