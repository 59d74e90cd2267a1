"""Inputs, reference and tolerance for mri-fhd."""

from pathlib import Path

import mri
from harness import Array, Case, read_counted_floats

SIZES, tolerated = mri.SIZES, mri.tolerated


def generate(size: str, folder: Path) -> Case:
    return mri.write_scan(size, folder, complexes=2)


def reference(case: Case) -> Array:
    return mri.sum_waves(case, lambda phi, d: phi.conj() * d)


def read_output(path: Path) -> Array:
    return read_counted_floats(path, arrays=2)
