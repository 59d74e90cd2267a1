"""Inputs, reference and tolerance for stencil."""

from ctypes import c_long
from pathlib import Path

import numpy as np
from harness import Array, Case, Mask, compiled_reference, read_counted_floats

# nx, ny, nz, sweeps. The interior shrinks at least threefold a sweep, so only a short run shows errors there.
SIZES = {"small": (71, 13, 21, 3), "default": (512, 512, 64, 100)}


def generate(size: str, folder: Path) -> Case:
    nx, ny, nz, _ = SIZES[size]
    path = folder / "grid.bin"
    np.random.default_rng(2).random(nx * ny * nz, np.float32).astype("<f4").tofile(path)
    return Case((path,), SIZES[size])


def reference(case: Case) -> Array:
    nx, ny, nz, sweeps = map(int, case.parameters)
    grid = np.fromfile(case.inputs[0], "<f4").astype(np.float64).reshape(nz, ny, nx)
    grids = grid, grid.copy()
    compiled_reference("stencil").sweep(*map(c_long, (nx, ny, nz, sweeps)), *(grid.ctypes for grid in grids))
    return grids[sweeps % 2].ravel()


def read_output(path: Path) -> Array:
    return read_counted_floats(path)


def tolerated(error: Array, expected: Array) -> Mask:
    return (error <= 0.001) | (error < 0.002 * np.abs(expected))
