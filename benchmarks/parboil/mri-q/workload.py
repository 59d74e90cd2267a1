"""Inputs, reference and tolerance for mri-q."""

from pathlib import Path

import mri
from harness import Array, Case, read_counted_floats

SIZES, tolerated = mri.SIZES, mri.tolerated


def generate(size: str, folder: Path) -> Case:
    return mri.write_scan(size, folder, complexes=1)


def reference(case: Case) -> Array:
    return mri.sum_waves(case, lambda phi: phi.conj() * phi)


def read_output(path: Path) -> Array:
    return read_counted_floats(path, arrays=2)
