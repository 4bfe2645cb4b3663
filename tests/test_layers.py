"""Imports point one way."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "covcascade"
LAYERS = [
    *("errors", "records", "parallel", "atomic", "simd", "geometry", "drawing", "detections", "scenes"),
    *(
        "synthetic",
        "spd",
        "imaging",
        "descriptors",
        "outlining",
        "detection",
        "training",
        "recipes",
        "models",
        "io",
    ),
    *("evaluation", "api", "estimators", "applications", "gui", "cli", "__main__"),
]
MODULES = sorted(
    path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py") if path != PACKAGE / "__init__.py"
)


def imported(module):
    for node in ast.walk(ast.parse((PACKAGE / module).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("module", MODULES, ids=str)
def test_a_module_imports_only_from_its_own_layer_and_earlier_ones(module):
    layer = module.parts[0].removesuffix(".py")
    allowed = {*LAYERS[: LAYERS.index(layer) + 1], "__version__"}
    names = list(imported(module))
    assert {name[1] for name in names if name[0] == "covcascade"} <= allowed
    assert layer == "simd" or not {name[0] for name in names} & {"numba", "llvmlite"}
    assert layer == "gui" or not {name[0] for name in names} & {"napari", "qtpy"}
