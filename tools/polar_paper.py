"""Repeat the experiments of "Polar representation of covariance descriptors for circular features"."""

from collections.abc import Mapping, Sequence

import numpy as np
from benchmarks.papers.protocol import Protocol, run_experiment

from covcascade.cli.terminal import print_table
from covcascade.evaluation.outcome import ROC_RATES, Outcome

_RUNS = (
    ("heads", False, "gray,rgb,lab"),
    ("bubbles", False, "gray"),
    ("foam", False, "gray"),
    ("particles", False, "gray"),
    ("bubbles", True, "gray"),
    ("heads", True, "lab"),
)
"""Each set, whether it has the published constants, and its colour spaces."""
_MISS_RATES = (0.1, 0.05, 0.02)
_FPPW = (1e-2, 1e-3, 1e-4)


def polar_paper(protocol: Protocol) -> None:
    """The six classifiers on heads (Figures 2 and 3); straight against polar on round things (Table 1)."""
    for name, published, colors in _RUNS:
        print_operating_points(protocol.compare(name, published, geometry="straight,polar", color=colors))


def print_operating_points(results: Mapping[str, Sequence[Outcome]]) -> None:
    """Both readings of Table 1, whose headings are lost, from the mean ROC curve."""
    headings = [f"Miss at FPPW {rate:g}" for rate in _FPPW] + [
        f"FPPW at miss {rate:.0%}" for rate in _MISS_RATES
    ]
    rows = [["Variant", *headings]]
    for variant, outcomes in results.items():
        misses = 1 - np.mean([outcome.roc for outcome in outcomes], axis=0)
        at_fppw = [f"{np.interp(rate, ROC_RATES, misses):.1%}" for rate in _FPPW]
        at_miss = [f"{ROC_RATES[np.argmax(misses <= rate)]:.1e}" for rate in _MISS_RATES]
        rows.append([variant, *at_fppw, *at_miss])
    print_table(rows)


if __name__ == "__main__":
    run_experiment(polar_paper)
