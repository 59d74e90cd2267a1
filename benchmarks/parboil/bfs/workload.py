"""Inputs, reference and tolerance for bfs."""

from pathlib import Path

import numpy as np
from harness import Array, Case, Mask
from numpy.typing import NDArray

# The sides of a lattice.
SIZES = {"small": (9, 23, 31), "plane": (520, 520), "cube": (100, 100, 100)}
UNREACHED = 2**31 - 1


def lattice(sides: tuple[int, ...]) -> NDArray[np.int64]:
    """Each node's neighbours in ascending order, with -1 for those that lie outside."""
    numbers = np.pad(np.arange(np.prod(sides)).reshape(sides), 1, constant_values=-1)
    axes, inside = range(len(sides)), (slice(1, -1),) * len(sides)
    shifts = [(1, axis) for axis in axes] + [(-1, axis) for axis in reversed(axes)]
    return np.stack([np.roll(numbers, shift, axis)[inside].ravel() for shift, axis in shifts], axis=1)


def generate(size: str, folder: Path) -> Case:
    sides = SIZES[size]
    neighbours = lattice(sides)
    count, source = len(neighbours), int(np.ravel_multi_index([side // 2 for side in sides], sides))
    if size == "small":  # with one-way edges, repeated edges, hubs, and nodes out of reach
        random = np.random.default_rng(10)
        neighbours[random.random(neighbours.shape) < 0.45] = -1
        neighbours = np.pad(neighbours, ((0, 0), (0, 70)), constant_values=-1)
        neighbours[random.integers(0, count, 5)] = random.integers(0, 400, (5, neighbours.shape[1]))
    degrees, targets = (neighbours >= 0).sum(axis=1), neighbours[neighbours >= 0]
    firsts = np.cumsum(degrees) - degrees
    path = folder / "graph.txt"
    with path.open("wb") as out:
        out.write(b"%d\n" % count)
        out.writelines(b"%d %d\n" % node for node in zip(firsts.tolist(), degrees.tolist(), strict=True))
        out.write(b"\n%d\n\n%d\n" % (source, len(targets)))
        out.write(np.array([b"%7d 1\n" % node for node in range(count)])[targets].tobytes())
    return Case((path,))


def reference(case: Case) -> Array:
    numbers = np.fromfile(case.inputs[0], np.int64, sep=" ")
    count = numbers[0]
    firsts, degrees = numbers[1 : 1 + 2 * count].reshape(count, 2).T
    frontier, targets = numbers[1 + 2 * count, None], numbers[3 + 2 * count :: 2]
    distances, level = np.full(count, float(UNREACHED)), 0
    while len(frontier):
        distances[frontier] = level
        own = degrees[frontier]
        reached = targets[np.arange(own.sum()) + np.repeat(firsts[frontier] - (np.cumsum(own) - own), own)]
        frontier, level = np.unique(reached[distances[reached] == UNREACHED]), level + 1
    return distances


def read_output(path: Path) -> Array:
    numbers = np.array(path.read_bytes().split(), np.int64)
    count = len(numbers) // 2
    if len(numbers) % 2 == 0 or numbers[0] != count or (numbers[1::2] != np.arange(count)).any():
        raise ValueError("it is not a count, then each node's number and distance")
    return numbers[2::2].astype(np.float64)


def tolerated(error: Array, expected: Array) -> Mask:
    return error <= 0
