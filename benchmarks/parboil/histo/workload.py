"""Inputs, reference and tolerance for histo."""

import struct
from pathlib import Path

import numpy as np
from harness import Array, Case, Mask

# The image's width and height, the histogram's, and the repeats.
SIZES = {
    "small": (301, 203, 131, 1931, 3),
    "large": (996, 1040, 256, 4096, 10000),
    "default": (996, 1040, 256, 4096, 20),
}


def generate(size: str, folder: Path) -> Case:
    *sizes, repeats = SIZES[size]
    pixels, (width, height) = sizes[0] * sizes[1], sizes[2:]
    random = np.random.default_rng(9)
    rows = random.normal(1919, 24, pixels).round().clip(0, height - 1)
    columns = random.normal(128, 28.5, pixels).round().clip(0, width - 1)
    path = folder / "image.bin"
    np.concatenate([sizes, width * rows + columns]).astype("<u4").tofile(path)
    return Case((path,), (repeats, 4))


def reference(case: Case) -> Array:
    data = np.fromfile(case.inputs[0], "<u4")
    width, height = map(int, data[2:4])
    counts = np.bincount(data[4:], minlength=width * height).clip(0, 255).reshape(height, width)
    rows = np.zeros((height, -(-3 * width // 4) * 4))
    rows[::-1, 2 : 3 * width : 3] = np.floor(255 * np.cbrt(1 + 63 * counts / 255) / 4) * (counts > 0)
    size = 3 * width * height
    header = struct.pack("<2s6I2H2I16x", b"BM", 54 + size, 0, 54, 40, width, height, 1, 24, 0, size)
    return np.concatenate([np.frombuffer(header, np.uint8), rows.ravel()])


def read_output(path: Path) -> Array:
    return np.fromfile(path, np.uint8).astype(np.float64)


def tolerated(error: Array, expected: Array) -> Mask:
    return error <= 0
