"""Inputs, reference and tolerance for sgemm. Files are column-major, so arrays here are [column, row]."""

from ctypes import c_long
from pathlib import Path

import numpy as np
from harness import Array, Case, Mask, compiled_reference

# M, N, K
SIZES = {"small": (150, 261, 43), "medium": (1024, 1056, 992), "h100": (4096, 4096, 4096)}


def generate(size: str, folder: Path) -> Case:
    m, n, k = SIZES[size]
    random = np.random.default_rng(1)
    # Drawing from a table of lines is ten times as fast as formatting each number.
    lines = np.array([b"0.%05d\n" % number for number in range(10**5)])
    a, bt = folder / "a.txt", folder / "bt.txt"
    for path, rows in (a, m), (bt, n):
        with path.open("wb") as file:
            file.write(b"%d %d\n" % (rows, k))
            random.choice(lines, k * rows).tofile(file)
    return Case((a, folder / "never-opened.txt", bt))


def reference(case: Case) -> Array:
    a, bt = read_output(case.inputs[0]), read_output(case.inputs[2])
    return bt.T @ a


def read_output(path: Path) -> Array:
    text, parse = path.read_bytes(), compiled_reference("sgemm").parse
    parse.restype = c_long
    numbers = np.empty(parse(text, c_long(len(text)), None))
    if parse(text, c_long(len(text)), numbers.ctypes) < 2:
        raise ValueError("it is not a row count, a column count and numbers")
    rows, columns = numbers[:2]
    if numbers.size - 2 != rows * columns:
        raise ValueError(f"{numbers.size - 2} values do not make a {rows:g} x {columns:g} matrix")
    return numbers[2:].reshape(int(columns), int(rows))


def tolerated(error: Array, expected: Array) -> Mask:
    return (error < 0.01) | (error < 0.01 * np.abs(expected))
