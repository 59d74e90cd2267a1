"""Inputs, reference and tolerance for stencil."""

from pathlib import Path

import numpy as np
from harness import Array, Case, Mask, read_counted_floats

# nx, ny, nz, sweeps. The interior shrinks at least threefold a sweep, so only a short run shows errors there.
SIZES = {"small": (71, 13, 21, 3), "default": (512, 512, 64, 100)}


def generate(size: str, folder: Path) -> Case:
    nx, ny, nz, _ = SIZES[size]
    path = folder / "grid.bin"
    np.random.default_rng(2).random(nx * ny * nz, np.float32).astype("<f4").tofile(path)
    return Case((path,), SIZES[size])


def published(folder: Path) -> tuple[Case, Path]:
    case = Case((folder / "small/input/128x128x32.bin",), (128, 128, 32, 100))
    return case, folder / "small/output/128x128x32.out"


def reference(case: Case) -> Array:
    nx, ny, nz, sweeps = map(int, case.parameters)
    grid = np.fromfile(case.inputs[0], "<f4").astype(np.float64).reshape(nz, ny, nx)
    spare = grid.copy()
    for _ in range(sweeps):
        # A plane at a time, so that the temporaries stay in cache.
        for z in range(1, nz - 1):
            plane = grid[z]
            neighbours = grid[z - 1, 1:-1, 1:-1] + grid[z + 1, 1:-1, 1:-1]
            for shifted in plane[:-2, 1:-1], plane[2:, 1:-1], plane[1:-1, :-2], plane[1:-1, 2:]:
                neighbours += shifted
            spare[z, 1:-1, 1:-1] = neighbours / 36 - plane[1:-1, 1:-1] / 6
        grid, spare = spare, grid
    return grid.ravel()


def read_output(path: Path) -> Array:
    return read_counted_floats(path)


def tolerated(error: Array, expected: Array) -> Mask:
    return (error <= 0.001) | (error < 0.002 * np.abs(expected))
