"""Training the network that scores, moves and names the windows that reach it."""

import math

import numpy as np

from covcascade.cascade.network import CLASSES, Network
from covcascade.descriptors.bank import CHUNK, Bank, Probe
from covcascade.parallel import ordered_map, spans, thread_count
from covcascade.simd import aligned, padded, workspace
from covcascade.training.corpus import Corpus
from covcascade.training.lessons import Syllabus
from covcascade.training.perceptron import Perceptron
from covcascade.training.run import Run

_HIDDEN = (128, 96)
_RATE = 1.5e-3
_BATCHES_A_ROUND = 100
_MOST_THREADS = 4
"""One thread learns, and more than these cannot keep it busier."""
_DEADLINE = 0.93


def fit_network(
    corpus: Corpus,
    probes: tuple[Probe, ...],
    syllabus: Syllabus,
    batches: float,
    rng: np.random.Generator,
    run: Run,
) -> Network:
    """Learn for `batches` steps, or until the run's time is nearly spent."""
    bank, threads = Bank(probes), min(thread_count(run.jobs), _MOST_THREADS)
    buffers = [aligned((padded(bank.length), CHUNK)) for _ in range(2 * threads + 3)]
    for buffer in buffers:
        buffer[:] = 0
    centre, scale = np.zeros((bank.length, 1), np.float32), np.ones((bank.length, 1), np.float32)

    def describe(job: tuple[int, np.ndarray]) -> np.ndarray:
        inputs = buffers[job[0] % len(buffers)]
        with workspace() as room:
            bank.describe(corpus.pyramids, job[1], inputs, room)
        inputs[: bank.length] -= centre
        inputs[: bank.length] *= scale
        return inputs

    seen = np.hstack(
        [describe((0, syllabus.draw(rng, CHUNK).windows))[: bank.length].copy() for _ in range(8)]
    )
    centre[:, 0], scale[:, 0] = seen.mean(axis=1), 1 / (seen.std(axis=1) + 1e-4)
    widths = (padded(bank.length), *_HIDDEN, padded(CLASSES + len(corpus.class_names)))
    perceptron = Perceptron(widths, CHUNK, rng)
    step, done, began = 0, 0.0, min(run.spent, _DEADLINE - 0.2)
    while done < 1:
        lesson = syllabus.draw(rng, _BATCHES_A_ROUND * CHUNK)
        parts = spans(len(lesson.windows), CHUNK)
        described = ordered_map(describe, enumerate(lesson.windows[part] for part in parts), threads)
        for part, inputs in zip(parts, described, strict=True):
            step += 1
            # However short the time, enough steps are taken for a network that works.
            by_clock = min((run.spent - began) / (_DEADLINE - began), step / _BATCHES_A_ROUND)
            before, done = done, max(step / batches, by_clock)
            if done >= 1:
                break
            rate = _RATE * min(step / 50, 1) * min(1.0, 1.3 * (1 - done))
            perceptron.learn(syllabus.errors(lesson.part(part), perceptron.forward(inputs)), rate)
            if math.floor(4 * done) > math.floor(4 * before):
                run.say(f"Last stage: {math.floor(4 * done) / 4:.0%} done")
    first, *rest = perceptron.layers()
    first = type(first)(first.weights[: bank.length], first.bias)
    run.say(f"Last stage: a network on {bank.length} descriptor values learnt from {step * CHUNK:,} windows")
    return Network(probes, centre[:, 0].copy(), scale[:, 0].copy(), (first, *rest), len(corpus.class_names))
