"""Inputs, reference and tolerance for cutcp."""

from pathlib import Path

import numpy as np
from harness import Array, Case, Mask, compiled_reference

# Molecules of water along x, y and z.
SIZES = {"small": (9, 5, 6), "large": (32, 32, 32)}
CELL = 3.125


def generate(size: str, folder: Path) -> Case:
    cells = np.array(SIZES[size])
    random = np.random.default_rng(8)
    centres = CELL * (np.indices(SIZES[size]).reshape(3, -1).T + 0.5 - cells / 2)
    oxygens = centres + random.uniform(-0.75, 0.75, centres.shape)
    bonds = random.normal(size=(len(centres), 3, 3))
    bonds *= np.array([[0], [0.9572], [0.9572]]) / np.linalg.norm(bonds, axis=2, keepdims=True)
    edge = CELL * cells / 2 - 0.01
    places = (oxygens[:, None] + bonds).clip(-edge, edge).reshape(-1, 3)
    kinds = ("OH2", -0.834), ("H1", 0.417), ("H2", 0.417)
    path = folder / "water.pqr"
    with path.open("w") as file:
        file.write("REMARK a box of water\n")
        for n, (x, y, z) in enumerate(places.tolist()):
            name, charge = kinds[n % 3]
            file.write(
                f"ATOM  {n + 1:5} {name:3} TIP3 {n // 3 + 1:5} {x:8.3f} {y:8.3f} {z:8.3f} {charge} 1.0\n"
            )
        file.write("END\n")
    return Case((path,))


def published(folder: Path) -> tuple[Case, Path]:
    return Case((folder / "small/input/watbox.sl40.pqr",)), folder / "small/output/lattice.dat"


def reference(case: Case) -> Array:
    lines = case.inputs[0].read_text().splitlines()
    given = np.array(
        [line[6:].split()[4:8] for line in lines if line[:6] in ("ATOM  ", "HETATM")], np.float32
    )
    low, high = given[:, :3].min(axis=0), given[:, :3].max(axis=0)
    nx, ny, nz = (int(2 * side) + 1 for side in high - low + 1)
    atoms = given.astype(np.float64)
    atoms[:, :3] += 0.5 - low.astype(np.float64)
    potential = np.zeros((nz, ny * nx))
    compiled_reference("cutcp").potential(nx, ny, nz, len(atoms), atoms.ctypes, potential.ctypes)
    potential[np.isnan(potential)] = 0
    return np.concatenate([[np.abs(potential).sum()], potential[0], potential[-1]])


def read_output(path: Path) -> Array:
    """The sum, then the two planes."""
    data = path.read_bytes()
    plane = int.from_bytes(data[4:8], "little")
    if len(data) != 8 + 8 * plane:
        raise ValueError(f"{len(data)} bytes do not match planes of {plane} points")
    return np.frombuffer(data[:4] + data[8:], "<f4").astype(np.float64)


def tolerated(error: Array, expected: Array) -> Mask:
    planes = np.abs(expected[1:])
    close = (error[1:] <= 1e-3 * planes.max()) | (error[1:] < 0.005 * planes)
    return np.concatenate([error[:1] <= 0.0025 * expected[0], close])
