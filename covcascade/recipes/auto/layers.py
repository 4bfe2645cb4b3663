"""How descriptors flow through the last stage's network, in training and in detection."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from covcascade.descriptors.extractor import PatchGroup
from covcascade.recipes.auto.pose import POSE_ROWS
from covcascade.simd import WIDTH, kernel, padded, splat, store
from covcascade.simd.linear import ROWS, Weights, affine, standardise

_NO_FLOOR = -1e4


class Architecture:
    """The rows of the one array that the network works in, with a column a window.

    They hold the descriptors, any pose, a gap up to a whole vector, the patch codes and each layer's outputs.
    Each of the first groups has an encoder, one small layer that all its patches share. The codes and
    the other groups' descriptors, which lie side by side, feed the first full layer.
    """

    def __init__(
        self,
        groups: Sequence[PatchGroup],
        code_lengths: Sequence[int],
        widths: Sequence[int],
        has_pose: bool = False,
    ) -> None:
        self.encoder_count = len(code_lengths)
        descriptor_rows = sum(group.length for group in groups)
        self.described = descriptor_rows + POSE_ROWS * has_pose
        self.pose = slice(descriptor_rows, self.described)
        first_fed = sum(group.length for group in groups[: len(code_lengths)])
        self.first_code = first_fed + padded(self.described - first_fed, ROWS)
        steps, source, target = [], 0, self.first_code
        for group, length in zip(groups, code_lengths, strict=False):
            steps.append((len(group.patches), source, group.descriptor.length, target, length))
            source, target = source + group.length, target + len(group.patches) * length
        for start, width in zip(accumulate(widths, initial=target), widths, strict=False):
            steps.append((1, source, start - source, start, width))
            source = start
        self.steps = np.array(steps, np.int64).reshape(-1, 5)
        """For each encoder and layer: its repeats, then the first row and count of inputs and of outputs."""
        self.first_hidden, self.rows = target, target + sum(widths)
        self.outputs = slice(source, self.rows)

    def ends(self, values: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray]:
        """A step's inputs and outputs, as (repeats, length, windows) views."""
        repeats, source, inputs, target, outputs = self.steps[step].tolist()
        return (
            values[source : source + repeats * inputs].reshape(repeats, inputs, -1),
            values[target : target + repeats * outputs].reshape(repeats, outputs, -1),
        )

    def propagate(self, weights: tuple[Weights, ...], standard: Weights, values: np.ndarray) -> np.ndarray:
        """From descriptors in the first rows of `values` to the outputs. `standard` is (centre, scale)."""
        _propagate(self.steps, weights, (self.described, self.first_code), standard, values)
        return values[self.outputs]


@kernel
def _propagate(
    steps: np.ndarray, weights: tuple, gap: tuple[int, int], standard: Weights, values: np.ndarray
) -> None:
    standardise(values, *standard)
    for at in range(gap[0] * values.shape[1], gap[1] * values.shape[1], WIDTH):
        store(values, at, splat(0))
    for step in range(len(steps)):
        source, target, floor = steps[step, 1], steps[step, 3], 0.0 if step < len(steps) - 1 else _NO_FLOOR
        matrix, bias = weights[step]
        for _ in range(steps[step, 0]):
            affine(
                matrix,
                bias,
                values[source : source + len(matrix)],
                floor,
                values[target : target + len(bias)],
            )
            source, target = source + len(matrix), target + len(bias)
