"""Inputs, reference and tolerance for tpacf. The values are the file's 60 counts and then their total."""

from pathlib import Path

import numpy as np
from harness import Array, Case, Mask, compiled_reference
from numpy.typing import NDArray

# Random sets, and points in each set.
SIZES = {"small": (3, 531), "large": (100, 10391)}

# So many lines, with this relative or this absolute tolerance. The last is for the total.
_TOLERANCES = (
    (3, 0.1, 3),
    (3, 0.35, 20),
    (3, 0.05, 10),
    (3, 0.02, 10),
    (9, 0.01, 10),
    (11, 0.001, 10),
    (28, 0.001, 10000),
    (1, 0.0001, 0),
)


def generate(size: str, folder: Path) -> Case:
    sets, points = SIZES[size]
    random = np.random.default_rng(5)
    paths = [folder / f"sky.{number}" for number in range(sets + 1)]
    for path in paths:
        if path == paths[0]:
            angles = np.sort(random.uniform(0, 33, points)), random.uniform(-11, 16, points)
        else:
            angles = random.uniform(0, 360, points), random.uniform(-11, 69, points)
        path.write_text("%.5f %.5f\n" * points % tuple(np.column_stack(angles).ravel().tolist()))
    return Case(tuple(paths), ("-n", sets, "-p", points))


def _rounded(values: Array) -> Array:
    return values.astype(np.float32).astype(np.float64)


def _unit_vectors(path: Path, points: int) -> NDArray[np.float32]:
    """The first edges are a few f32 steps apart, so this rounds to f32 wherever Parboil does."""
    degrees = _rounded(np.loadtxt(path, max_rows=points, ndmin=2))
    ascension, declination = _rounded(np.radians(degrees)).T
    radius = _rounded(np.cos(declination))
    return np.array([np.cos(ascension) * radius, np.sin(ascension) * radius, np.sin(declination)], np.float32)


def _with_total(counts: NDArray[np.int64]) -> Array:
    return np.append(counts.astype(np.int32), counts.astype(np.uint32).sum()).astype(np.float64)


def reference(case: Case) -> Array:
    points = int(case.parameters[case.parameters.index("-p") + 1])
    observed, *randoms = (_unit_vectors(path, points) for path in case.inputs)
    edges = np.cos(np.radians(10 ** (np.arange(21) / 5) / 60)).astype(np.float32)
    dd, dr, rr = reached = np.zeros((3, 21), np.int64)
    jobs = [(observed, observed, dd)]
    jobs += [(observed, each, dr) for each in randoms] + [(each, each, rr) for each in randoms]
    count_pairs = compiled_reference("tpacf").count_pairs
    for a, b, sums in jobs:
        count_pairs(a.ctypes, b.ctypes, points, a is b, edges.ctypes, sums.ctypes)
    return _with_total(np.diff(reached).T.ravel())


def read_output(path: Path) -> Array:
    counts = [int(word) for word in path.read_text().split()]
    if len(counts) != 60 or not all(-(2**31) <= count < 2**31 for count in counts):
        raise ValueError("expected 60 signed 32-bit counts")
    return _with_total(np.array(counts, np.int64))


def tolerated(error: Array, expected: Array) -> Mask:
    lines, relative, absolute = zip(*_TOLERANCES, strict=True)
    allowed: Array = np.maximum(np.repeat(relative, lines) * np.abs(expected), np.repeat(absolute, lines))
    return error <= allowed
