"""Sizes, reference and tolerance for cp, which makes its own atoms."""

import ctypes
from pathlib import Path

import numpy as np
from harness import Array, Case, Mask, compiled_reference

# Points along x and y, then atoms.
SIZES = {"small": (141, 19, 4103), "default": (512, 512, 40000)}
PRINTED_ROWS = 17
RAND_MAX = 2**31 - 1


def generate(size: str, folder: Path) -> Case:
    return Case((), () if size == "default" else SIZES[size])


def reference(case: Case) -> Array:
    nx, ny, atoms = map(int, case.parameters or SIZES["default"])
    libc = ctypes.CDLL(None)
    libc.srand(54321)
    draws = np.array([libc.rand() for _ in range(4 * atoms)], np.float32) / np.float32(RAND_MAX)
    x, y, _, q = draws.reshape(atoms, 4).T
    # Positions are rounded to f32 first: close to an atom, their last bit shows.
    lattice = [np.float32(0.1) * np.arange(n, dtype=np.float32) for n in (nx, ny)]
    given = [values.astype(np.float64) for values in (*lattice, nx // 10 * x, ny // 10 * y, 2 * q - 1)]
    potential = np.zeros((ny, nx))
    compiled_reference("cp").potential(nx, ny, atoms, *(values.ctypes for values in (*given, potential)))
    return np.concatenate([[nx, ny, 1, atoms, potential.clip(-20, 20).sum()], *potential[:PRINTED_ROWS]])


def read_output(path: Path) -> Array:
    return np.array(path.read_text().split(), np.float64)


def tolerated(error: Array, expected: Array) -> Mask:
    close = error < 0.005 * np.abs(expected)
    return np.concatenate([error[:4] == 0, close[4:5], close[5:] | (error[5:] < 0.005)])
