"""Measure the polymer tool's counts, diameters and verdicts against a labelled set."""

import covcascade
from covcascade.applications.polymers import PolymerRule, polymer_errors
from covcascade.cli import options
from covcascade.cli.running import run_script
from covcascade.evaluation import evaluate


def measure_polymers(
    model: options.Model,
    data: options.Data,
    min_count: options.MinCount = PolymerRule.min_count,
    min_area: options.MinArea = PolymerRule.min_area,
    min_score: options.MinScore = None,
    jobs: options.Jobs = None,
) -> None:
    """Measure counts, diameters and verdicts against labels. Images with no label are the negatives."""
    evaluation = evaluate(covcascade.load(model), data, jobs=jobs, min_score=min_score, outlines=True)
    errors = polymer_errors(evaluation, PolymerRule(min_count, min_area))
    print(f"Count error: {errors.count_error:.1%}")
    print(f"Median diameter error: {errors.median_diameter_error:.1%} (bias {errors.diameter_bias:+.1%})")
    print(f"Polymer images picked out: {errors.polymer_images_found} of {errors.polymer_images}")
    print(f"Other images rejected: {errors.other_images_rejected} of {errors.other_images}")


if __name__ == "__main__":
    run_script(measure_polymers)
