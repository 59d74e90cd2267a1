"""Inputs, reference and tolerance for sgemm. Files are column-major, so arrays here are [column, row]."""

from pathlib import Path

import numpy as np
from harness import Array, Case, Mask
from numpy.typing import NDArray

# M, N, K
SIZES = {"small": (150, 261, 43), "medium": (1024, 1056, 992), "h100": (4096, 4096, 4096)}


def _spelt(millionths: NDArray[np.int32]) -> bytes:
    """One number a line. np.savetxt would take ten times as long."""
    lines = np.tile(np.frombuffer(b"0.000000\n", np.uint8), (millionths.size, 1))
    for column in range(2, 8):
        lines[:, column] += (millionths // 10 ** (7 - column) % 10).astype(np.uint8)
    return lines.tobytes()


def generate(size: str, folder: Path) -> Case:
    m, n, k = SIZES[size]
    random = np.random.default_rng(1)
    a, bt = folder / "a.txt", folder / "bt.txt"
    for path, rows in (a, m), (bt, n):
        path.write_bytes(
            f"{rows} {k}\n".encode() + _spelt(random.integers(10**6, size=k * rows, dtype=np.int32))
        )
    return Case((a, folder / "never-opened.txt", bt))


def published(folder: Path) -> tuple[Case, Path]:
    inputs = tuple(folder / f"small/input/matrix{which}.txt" for which in ("1", "2", "2t"))
    return Case(inputs), folder / "small/output/matrix3.txt"


def reference(case: Case) -> Array:
    a, bt = read_output(case.inputs[0]), read_output(case.inputs[2])
    return bt.T @ a


def read_output(path: Path) -> Array:
    numbers = np.fromstring(path.read_bytes(), sep=" ")
    rows, columns = numbers[:2]
    if numbers.size - 2 != rows * columns:
        raise ValueError(f"{numbers.size - 2} values do not make a {rows:g} x {columns:g} matrix")
    return numbers[2:].reshape(int(columns), int(rows))


def tolerated(error: Array, expected: Array) -> Mask:
    return (error < 0.01) | (error < 0.01 * np.abs(expected))
