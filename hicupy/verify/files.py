"""Compare a file that the two programs write."""

from __future__ import annotations

import filecmp
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hicupy.verify.compare import load, typical_size, wrong_values
from hicupy.verify.outputs import Patterns, compare_outputs

_CHUNK_BYTES = 32 << 20


class OutputFile(NamedTuple):
    """`numbers` is `float32` or `float64` for a binary file of them, and otherwise empty."""

    path: Path
    numbers: str = ""

    @staticmethod
    def named(text: str) -> OutputFile:
        name, _, numbers = text.rpartition(":")
        return (
            OutputFile(Path(name), numbers) if numbers in ("float32", "float64") else OutputFile(Path(text))
        )


def are_same(one: Path, other: Path) -> bool:
    return one.exists() == other.exists() and (not one.exists() or filecmp.cmp(one, other, shallow=False))


def compare_files(
    named: OutputFile, expected: Path, actual: Path, rtol: float, atol: float, ignore: Patterns
) -> str | None:
    """Returns the first difference."""
    name = str(named.path)
    if not (expected.exists() and actual.exists()):
        return f"the {'' if expected.exists() else 'sequential '}program does not write {name}"
    if are_same(expected, actual):
        return None
    one, other = load(expected), load(actual)
    if not named.numbers and one[: 1 << 16].all():
        return compare_outputs(expected, actual, rtol, atol, ignore, name).difference
    if len(one) != len(other):
        return f"{name} has {len(other)} bytes, and the sequential program writes {len(one)}"
    kind = np.dtype(named.numbers or "u1")
    whole = len(one) - len(one) % kind.itemsize
    for start in range(0, whole, _CHUNK_BYTES):
        wanted, found = (part[start : min(whole, start + _CHUNK_BYTES)].view(kind) for part in (one, other))
        with np.errstate(all="ignore"):
            floor = atol + rtol * typical_size(wanted) if named.numbers else 0
            if (wrong := wrong_values(wanted, found, rtol, floor)).any():
                at = int(wrong.argmax())
                hint = f"; if it holds floating point, name it as '{name}:float32' or ':float64'"
                told = f"at byte {start + at * kind.itemsize}, {name} has {found[at]:.9g}"
                told += f", and the sequential program writes {wanted[at]:.9g}"
                return told + hint * (not named.numbers and rtol > 0)
    return None if np.array_equal(one[whole:], other[whole:]) else f"the last bytes of {name} differ"
