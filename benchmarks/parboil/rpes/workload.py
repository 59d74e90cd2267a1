"""Inputs, reference and tolerance for rpes."""

from itertools import combinations_with_replacement, cycle, islice, product
from pathlib import Path

import numpy as np
from harness import Array, Case, Mask, compiled_reference

Shell = list[tuple[float, float]]  # exponents and coefficients

ELEMENTS: dict[str, list[Shell]] = {
    "H": [[(8, 0.19), (1.5, 0.25), (0.4, 0.19), (0.12, 0.04)]],
    "Li": [[(16, 0.9), (2.9, 0.85), (0.8, 0.27)], [(0.06, 0.09)]],
    "Be": [[(30, 1.4), (5.5, 1.3), (1.5, 0.4), (0.3, 0.1), (0.1, 0.02)]],
}
# The lattice of atoms, then the elements that take turns on it.
SIZES = {"small": ((3, 1, 3), ("H", "Li", "Be")), "h64": ((4, 4, 4), ("H",))}
PRINTED_RESULTS = 20000


def generate(size: str, folder: Path) -> Case:
    sides, symbols = SIZES[size]
    places = list(product(*map(range, sides)))
    molecule = [f"atoms {len(places)}"]
    for symbol, (x, y, z) in zip(cycle(symbols), places):
        molecule.append(f"{symbol} {1.4 * x:.1f} {1.4 * y:.1f} {1.4 * z:.1f}")
    basis = [f"element count {len(symbols)} shell count {sum(len(ELEMENTS[s]) for s in symbols)}"]
    for symbol in symbols:
        basis.append(f"element {symbol} shells {len(ELEMENTS[symbol])}")
        for number, shell in enumerate(ELEMENTS[symbol], 1):
            basis.append(f"shell {number} primitives {len(shell)}")
            basis += (f"s {number} {n} {exponent} {factor}" for n, (exponent, factor) in enumerate(shell, 1))
    paths = folder / "molecule.txt", folder / "basis.txt"
    for path, lines in zip(paths, (molecule, basis), strict=True):
        path.write_text("\n".join(lines) + "\n")
    return Case(paths)


def read_basis(path: Path) -> dict[str, list[Shell]]:
    words = iter(path.read_text().split())

    def take(count: int) -> list[str]:
        return list(islice(words, count))

    def shell() -> Shell:
        return [(float(line[3]), float(line[4])) for line in map(take, [5] * int(take(4)[3]))]

    elements = map(take, [4] * int(take(6)[2]))
    return {symbol: [shell() for _ in range(int(shells))] for _, symbol, _, shells in elements}


def reference(case: Case) -> Array:
    basis = read_basis(case.inputs[1])
    atoms = np.array(case.inputs[0].read_text().split()[2:]).reshape(-1, 4)
    shells = [
        [(*map(float, place), *primitive) for primitive in shell]
        for symbol, *place in atoms
        for shell in basis[symbol]
    ]
    primitives = np.concatenate(shells)
    start = np.cumsum([0, *map(len, shells)], dtype=np.int32)
    listed = islice(combinations_with_replacement(range(len(shells)), 4), PRINTED_RESULTS)
    quartets = np.array(list(listed), np.int32)
    results = np.zeros(len(quartets))
    arrays = (array.ctypes for array in (quartets, start, primitives, results))
    compiled_reference("rpes").integrals(len(quartets), *arrays)
    return results


def read_output(path: Path) -> Array:
    indices, values = np.array(path.read_text().split(), np.float64).reshape(-1, 2).T
    if not np.array_equal(indices, np.arange(len(indices))):
        raise ValueError("the results are not numbered in order")
    return np.array(values)


def tolerated(error: Array, expected: Array) -> Mask:
    return error < 1e-9 + 0.02 * np.abs(expected)
