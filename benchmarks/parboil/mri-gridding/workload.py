"""Inputs, reference and tolerance for mri-gridding.

Parboil's output is only the program's verdict on itself, so the program is asked to add its grids.
"""

import math
from pathlib import Path

import numpy as np
from harness import Array, Case, Mask, compiled_reference

# Samples, samples on a ray, the rays' length, and the grid. The small one's rays leave the grid.
# "default" has the parameters of the one published set, which Parboil calls small.
SIZES = {"small": (5003, 64, 190, (37, 22, 19)), "default": (2655910, 512, 150, (256, 256, 256))}


def generate(size: str, folder: Path) -> Case:
    count, on_ray, length, grid = SIZES[size]
    random = np.random.default_rng(11)
    ray, step = np.divmod(np.arange(count), on_ray)
    directions = random.normal(size=(ray[-1] + 1, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    samples = np.empty((count, 6), "<f4")
    samples[:, :2] = random.uniform(-1, 1, (count, 2))
    samples[:, 2:5] = directions[ray] * (length * (step + 0.5) / on_ray)[:, None]
    samples[:, 5] = random.uniform(0.5, 1, count)
    if size == "small":
        samples[::7, 0] = samples[::11, 1] = samples[::13, 5] = 0
    path = folder / "scan.uks"
    samples.tofile(f"{path}.data")
    path.write_text(
        f"aquisition.numsamples={count}\n"
        "aquisition.kmax=150 150 150\n"
        "aquisition.matrixSize=60 60 60\n"
        "reconstruction.matrixSize=60 60 60\n"
        f"gridding.matrixSize={' '.join(map(str, grid))}\n"
        "gridding.oversampling=5\n"
        "kernel.width=5\n"
        "kernel.useLUT=1\n"
    )
    return Case((path,), (32, 0, "grids"))


def reference(case: Case) -> Array:
    lines = case.inputs[0].read_text().strip().splitlines()
    given = [np.array(line.partition("=")[2].split(), np.float32) for line in lines]
    kmax, acquired, reconstructed, grid = given[1:5]
    oversampling, width = float(given[5][0]), float(given[6][0])
    samples = np.fromfile(f"{case.inputs[0]}.data", "<f4").reshape(-1, 6)
    samples = samples[samples[:, :2].any(axis=1) & (samples[:, 5] != 0)]
    # In f32, since rounding decides which point a sample falls on.
    places = np.floor((grid - 1) / 2 * (1 + samples[:, 2:5] * acquired / (reconstructed * kmax)))
    values = samples[:, :2].astype(np.float64) * samples[:, 5:]
    beta = math.pi * math.sqrt((2 * width * (oversampling - 0.5) / oversampling) ** 2 - 0.8)
    table = np.i0(beta * np.sqrt(1 - np.arange(math.ceil(width**2 / 4)) / (width**2 / 4)))
    sides = [int(side) for side in grid]
    result = np.zeros(1 + 3 * math.prod(sides))
    result[0] = 1
    arrays = np.ascontiguousarray(places, np.int32).ctypes, np.ascontiguousarray(values).ctypes
    compiled_reference("mri-gridding").spread(
        *sides, len(samples), *arrays, int(width / 2), len(table), table.ctypes, result[1:].ctypes
    )
    return result


def read_output(path: Path) -> Array:
    """The verdict, then the real parts, the imaginary parts and the densities."""
    words = np.frombuffer(path.read_bytes(), "<i4")
    if len(words) % 3 != 1:
        raise ValueError(f"{len(words)} words are not a verdict and three grids")
    densities = 1 + len(words) // 3 * 2
    return np.concatenate([words[:1], words[1:densities].view("<f4"), words[densities:]], dtype=np.float64)


def tolerated(error: Array, expected: Array) -> Mask:
    """Counts are exact. The kernel spans nine powers of ten, so a point is held to its own magnitude."""
    real, imaginary, _ = expected[1:].reshape(3, -1)
    allowed = 0.005 * np.sqrt(real * real + imaginary * imaginary)
    errors = error[1:].reshape(3, -1)
    return np.concatenate([error[:1] == 0, errors[0] <= allowed, errors[1] <= allowed, errors[2] == 0])
