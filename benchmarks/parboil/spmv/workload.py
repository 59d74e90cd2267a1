"""Inputs, reference and tolerance for spmv."""

from pathlib import Path

import numpy as np
from harness import Array, Case, Mask, read_counted_floats

# The order of the finite elements, and how many lie along each side.
SIZES = {"small": (5, 7), "large": (3, 128), "h100": (12, 33)}


def generate(size: str, folder: Path) -> Case:
    order, elements = SIZES[size]
    random, side = np.random.default_rng(4), order * elements - 1
    linked = np.zeros((side + 2, side + 2), bool)
    for first in range(0, side, order):
        linked[first : first + order + 1, first : first + order + 1] = True
    linked = linked[1:-1, 1:-1]
    # Looking numbers up is far quicker than formatting millions of them.
    names = np.array([b"%6d " % (n + 1) for n in range(side * side)])
    values = np.array([b"%7.4f\n" % (n / 10000) for n in range(-9999, 10000)])
    parts = []
    for a in range(side):
        near = np.flatnonzero(linked[a, : a + 1])
        b, c, d = np.nonzero(np.broadcast_to(linked[:, None], (side, len(near), side)))
        rows, columns = a * side + b, near[c] * side + d
        kept = np.flatnonzero(columns <= rows)
        if size == "small":  # with gaps, and in no order
            kept = random.permutation(kept)[len(kept) // 4 :]
        parts.append(
            np.rec.fromarrays([names[rows[kept]], names[columns[kept]], random.choice(values, len(kept))])
        )
    matrix, vector = folder / "matrix.mtx", folder / "vector.bin"
    with matrix.open("wb") as out:
        out.write(b"%%MatrixMarket matrix coordinate real symmetric\n% finite elements\n")
        out.write(b"%d %d %d\n" % (len(names), len(names), sum(map(len, parts))))
        out.writelines(part.tobytes() for part in parts)
    random.random(len(names), np.float32).astype("<f4").tofile(vector)
    return Case((matrix, vector))


def reference(case: Case) -> Array:
    fields = [("row", "i4"), ("column", "i4"), ("value", "f8")]
    entries = np.loadtxt(case.inputs[0], fields, comments="%")[1:]
    rows, columns, values = entries["row"] - 1, entries["column"] - 1, entries["value"]
    x = np.fromfile(case.inputs[1], "<f4").astype(np.float64)
    stored = np.bincount(rows, values * x[columns], len(x))
    mirrored = np.bincount(columns, values * x[rows] * (rows != columns), len(x))
    return (stored + mirrored).astype(np.float64)


def read_output(path: Path) -> Array:
    return read_counted_floats(path)


def tolerated(error: Array, expected: Array) -> Mask:
    return (error <= 1e-4 * np.abs(expected).max()) | (error < 0.002 * np.abs(expected))
