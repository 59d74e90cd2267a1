"""Inputs, reference and tolerance for sad."""

from pathlib import Path

import numpy as np
from harness import Array, Case, Mask
from numpy.typing import NDArray

# Width and height. The small frame has six rows of macroblocks, so its file holds every result.
SIZES = {"small": (48, 96), "large": (1920, 1072)}

# Heights and widths of the blocks, in units of 4 pixels.
_CUTS = ((4, 4), (2, 4), (4, 2), (2, 2), (1, 2), (2, 1), (1, 1))


def generate(size: str, folder: Path) -> Case:
    width, height = SIZES[size]
    random = np.random.default_rng(6)
    paths = folder / "reference.bin", folder / "current.bin"
    for path in paths:
        np.append([width, height], random.integers(0, 256, width * height)).astype("<u2").tofile(path)
    return Case(paths)


def _read_frame(path: Path) -> NDArray[np.int16]:
    words = np.fromfile(path, "<u2")
    return words[2:].reshape(words[1], words[0]).astype(np.int16)


def reference(case: Case) -> Array:
    previous, current = map(_read_frame, case.inputs)
    rows, columns = (side // 16 for side in current.shape)
    shifted = np.lib.stride_tricks.sliding_window_view(np.pad(previous, 16, "edge"), (33, 33))
    results = []
    for row in 0, 1, rows // 2 - 1, rows // 2, rows - 2, rows - 1:
        lines = slice(16 * row, 16 * row + 16)
        differences = np.abs(shifted[lines] - current[lines, :, None, None])
        smallest = differences.reshape(4, 4, columns, 4, 4, 1089).sum((1, 4), np.uint16).swapaxes(0, 1)
        cuts = (
            smallest.reshape(columns, 4 // h, h, 4 // w, w, 1089).sum((2, 4), np.uint16) for h, w in _CUTS
        )
        results.append(np.concatenate([cut.reshape(columns, -1) for cut in cuts], axis=1))
    return np.array(results, np.float64).ravel()


def read_output(path: Path) -> Array:
    data = path.read_bytes()
    count = int.from_bytes(data[:4], "little")
    if len(data) != 8 + 2 * 41 * 1089 * count or any(data[4:8]):
        raise ValueError(f"{len(data)} bytes do not match the header")
    return np.frombuffer(data, "<u2", offset=8).astype(np.float64)


def tolerated(error: Array, expected: Array) -> Mask:
    return error <= 0
