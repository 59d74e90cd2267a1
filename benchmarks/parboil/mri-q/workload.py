"""Inputs, reference and tolerance for mri-q."""

from pathlib import Path

import numpy as np
from harness import Array, Case, Mask, read_counted_floats

# Samples, then the voxel lattice as nx, ny, nz.
SIZES = {"small": (1301, 11, 7, 13), "large": (2048, 64, 64, 64), "h100": (2048, 128, 128, 128)}


def generate(size: str, folder: Path) -> Case:
    samples, nx, ny, nz = SIZES[size]
    random = np.random.default_rng(3)
    z, y, x = np.meshgrid(*(np.arange(n) / n - 0.5 for n in (nz, ny, nx)), indexing="ij")
    path = folder / "samples.bin"
    with path.open("wb") as file:
        file.write(np.array([samples, x.size], "<i4").tobytes())
        for values in random.uniform(-16, 16, 3 * samples), x, y, z, random.uniform(-1, 1, 2 * samples):
            file.write(values.astype("<f4").tobytes())
    return Case((path,))


def published(folder: Path) -> tuple[Case, Path]:
    return Case((folder / "small/input/32_32_32_dataset.bin",)), folder / "small/output/32_32_32_dataset.out"


def reference(case: Case) -> Array:
    """The voxels form a lattice, so the exponential factors by axis and the sum is a few matrix products."""
    samples, voxels = map(int, np.fromfile(case.inputs[0], "<i4", count=2))
    values = np.fromfile(case.inputs[0], "<f4", offset=8).astype(np.float64)
    k, positions, phi = np.split(values, [3 * samples, 3 * (samples + voxels)])
    magnitude = np.square(phi.reshape(2, samples)).sum(axis=0)
    waves, indices = [], []
    for frequencies, coordinates in zip(k.reshape(3, samples), positions.reshape(3, voxels), strict=True):
        distinct, index = np.unique(coordinates, return_inverse=True)
        waves.append(np.exp(2j * np.pi * np.outer(distinct, frequencies)))
        indices.append(index)
    lattice = np.array([(magnitude * wave_x * waves[1]) @ waves[2].T for wave_x in waves[0]])
    q = lattice[tuple(indices)]
    return np.concatenate([q.real, q.imag])


def read_output(path: Path) -> Array:
    return read_counted_floats(path, arrays=2)


def tolerated(error: Array, expected: Array) -> Mask:
    return (error <= 1e-4 * float(np.abs(expected).max())) | (error < 0.002 * np.abs(expected))
