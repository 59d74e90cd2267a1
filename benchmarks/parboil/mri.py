"""What mri-q and mri-fhd share: their inputs, the sum over samples and the tolerance."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from harness import Array, Case, Mask
from numpy.typing import NDArray

Complex = NDArray[np.complex128]

# Samples, then the voxel lattice as nx, ny, nz.
SIZES = {"small": (1301, 11, 7, 13), "large": (2048, 64, 64, 64), "h100": (2048, 128, 128, 128)}


def write_scan(size: str, folder: Path, complexes: int) -> Case:
    """Each sample has a position and so many complex numbers."""
    samples, nx, ny, nz = SIZES[size]
    random = np.random.default_rng(3)
    z, y, x = np.meshgrid(*(np.arange(n) / n - 0.5 for n in (nz, ny, nx)), indexing="ij")
    k, numbers = random.uniform(-16, 16, 3 * samples), random.uniform(-1, 1, 2 * complexes * samples)
    path = folder / "samples.bin"
    with path.open("wb") as file:
        file.write(np.array([samples, x.size], "<i4").tobytes())
        for values in k, x, y, z, numbers:
            file.write(values.astype("<f4").tobytes())
    return Case((path,))


def sum_waves(case: Case, weight_of: Callable[..., Complex]) -> Array:
    """The voxels form a lattice, so the exponential factors by axis and the sum is a few matrix products."""
    samples, voxels = map(int, np.fromfile(case.inputs[0], "<i4", count=2))
    values = np.fromfile(case.inputs[0], "<f4", offset=8).astype(np.float64)
    k, positions, numbers = np.split(values, [3 * samples, 3 * (samples + voxels)])
    weight = weight_of(*(real + 1j * imaginary for real, imaginary in numbers.reshape(-1, 2, samples)))
    waves, indices = [], []
    for frequencies, coordinates in zip(k.reshape(3, samples), positions.reshape(3, voxels), strict=True):
        distinct, index = np.unique(coordinates, return_inverse=True)
        waves.append(np.exp(2j * np.pi * np.outer(distinct, frequencies)))
        indices.append(index)
    lattice = np.array([(weight * wave_x * waves[1]) @ waves[2].T for wave_x in waves[0]])
    sums = lattice[tuple(indices)]
    return np.concatenate([sums.real, sums.imag])


def tolerated(error: Array, expected: Array) -> Mask:
    return (error <= 1e-4 * float(np.abs(expected).max())) | (error < 0.002 * np.abs(expected))
