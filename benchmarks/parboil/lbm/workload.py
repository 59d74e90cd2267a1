"""Inputs, reference and tolerance for lbm."""

from pathlib import Path

import numpy as np
from harness import Array, Case, Mask, compiled_reference

# The steps, then nx, ny and nz where they are not Parboil's.
SIZES = {"small": (25, 23, 13, 17), "long": (3000,), "short": (100,)}
BOX = (120, 120, 150)


def generate(size: str, folder: Path) -> Case:
    nx, ny, nz = SIZES[size][1:] or BOX
    z, y, x = np.ogrid[:nz, :ny, :nx]
    solid = 25 * ((x - 48) ** 2 + (y - 48) ** 2) + 16 * (z - 60) ** 2 < 32400
    if size == "small":
        solid = np.random.default_rng(7).random(solid.shape) < 0.1
    path = folder / "obstacles.of"
    planes = np.where(solid, b"#", b".")
    path.write_bytes(b"".join(b"".join(row.tobytes() + b"\n" for row in plane) + b"\n" for plane in planes))
    return Case((path,), SIZES[size])


def reference(case: Case) -> Array:
    steps, *box = map(int, case.parameters)
    nx, ny, nz = box or BOX
    marks = np.frombuffer(case.inputs[0].read_bytes().replace(b"\n", b""), np.uint8).reshape(nz, ny, nx)
    solid, driven = np.ones(marks.shape, bool), np.zeros(marks.shape, bool)
    solid[1:-1, 1:-1, 1:-1] = marks[1:-1, 1:-1, 1:-1] != ord(".")
    driven[[1, nz - 2], 2:-2, 2:-2] = True
    grids, velocities = np.empty((2, 27, nz + 2, ny + 2, nx + 2)), np.empty(3 * marks.size)
    arrays = (solid, driven, grids[0], grids[1], velocities)
    compiled_reference("lbm").simulate(nx, ny, nz, steps, *(array.ctypes for array in arrays))
    return velocities


def read_output(path: Path) -> Array:
    return np.frombuffer(path.read_bytes(), "<f4").astype(np.float64)


def tolerated(error: Array, expected: Array) -> Mask:
    return (error <= 1e-3 * np.abs(expected).max()) | (error < 0.002 * np.abs(expected))
