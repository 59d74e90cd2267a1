"""Compare what a kernel wrote with what the sequential region wrote."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hicupy.ir import types as ty

Values = NDArray[Any]

# A few roundings for each operation, and for the maths library's own error.
_ROUNDINGS = 16
# The hardware's sine, logarithm and division are good to about 2^-21, before they are combined.
_FAST_MATH_ROUNDINGS = 1024
_CHUNK_BYTES = 8 << 20
_MEDIAN_SAMPLE = 1 << 14


def load(path: Path) -> Values:
    return np.asarray(np.memmap(path, "u1", "r")) if path.stat().st_size else np.empty(0, "u1")


@dataclass(frozen=True)
class Tolerance:
    """A value passes within `atol + rtol * |expected|`. Either may be left to the default."""

    rtol: float | None = None
    atol: float | None = None
    fast_math: bool = False
    single: bool = False  # the kernel calls `float` maths, whose error a `double` result keeps
    # What the errors of reduced sums add to the defaults.
    extra_rtol: float = 0.0
    extra_atol: float = 0.0
    of_mean: float = 0.0  # joins `atol`, as a share of the results' mean magnitude
    cancelled: float = 0.0  # the largest atomic sum that shrank again

    def relative(self, size: int, length: float) -> float:
        """`length` is the number of terms behind one result. Their errors add like a random walk."""
        roundings = _FAST_MATH_ROUNDINGS if self.fast_math else _ROUNDINGS
        default = (
            roundings * float(np.finfo("f4" if self.single else f"f{size}").eps) * math.sqrt(max(1, length))
        )
        return default + self.extra_rtol if self.rtol is None else self.rtol


@dataclass(frozen=True)
class Snapshots:
    """One array's bytes: on the host around the sequential region, and on the device around the kernel."""

    before: Values
    expected: Values
    input: Values
    actual: Values


@dataclass(frozen=True)
class Mismatch:
    element: int
    member: str
    expected: float | int
    actual: float | int


@dataclass
class Comparison:
    compared: int = 0
    differing: int = 0
    first: Mismatch | None = None
    rtol: float = 0.0
    atol: float = 0.0
    largest_error: float = 0.0
    permuted: bool = False  # the same values are in other places
    skipped: bool = False  # some values depend on the order of atomics


@dataclass(frozen=True)
class _Leaf:
    """The numbers at one place in each element. An array on the way adds to `shape`, and `{}` to `path`."""

    path: str
    offset: int
    dtype: str
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()
    bit_field: ty.Field | None = None

    def values(self, data: Values, size: int) -> Values:
        shape, strides = (len(data) // size, *self.shape), (size, *self.strides)
        if not self.bit_field:
            return np.ndarray(shape, self.dtype, data, self.offset, strides)
        first, bits = self.bit_field.first_bit, self.bit_field.bits or 0
        raw = np.ndarray((*shape, -(-(first + bits) // 8)), "u1", data, self.offset, (*strides, 1))
        digits = np.unpackbits(raw, axis=-1, bitorder="little")[..., first : first + bits].astype("i8")
        weights = np.left_shift(1, np.arange(bits, dtype="i8"))
        weights[-1] *= -1 if self.dtype.startswith("i") else 1
        return np.asarray(digits @ weights)


def _leaves(type: ty.Type, at: _Leaf) -> Iterator[_Leaf]:
    def inner(path: str, offset: int = 0, dtype: str = "", field: ty.Field | None = None) -> _Leaf:
        return _Leaf(at.path + path, at.offset + offset, dtype, at.shape, at.strides, field)

    match type:
        case ty.Int(size=size, signed=signed):
            yield inner("", 0, f"{'i' if signed else 'u'}{size}", at.bit_field)
        case ty.Float(size=size):
            yield inner("", 0, f"f{size}")
        case ty.Complex(part):
            yield inner(" (real part)", 0, f"f{part.size}")
            yield inner(" (imaginary part)", part.size, f"f{part.size}")
        case ty.Pointer():
            yield inner("", 0, "u8")
        case ty.Array(element, int(length)) if length:
            stride = ty.size_of(element) or 0
            yield from _leaves(
                element, _Leaf(at.path + "[{}]", at.offset, "", (*at.shape, length), (*at.strides, stride))
            )
        case ty.Record(fields=tuple() as fields):
            # Which member of a union is in use is not known. One with floating point allows for rounding.
            for field in [max(fields, key=_union_rank)] if type.union and fields else fields:
                if field.bits is None or not field.anonymous:
                    path = "" if field.anonymous else f".{field.name}"
                    yield from _leaves(
                        field.type, inner(path, field.offset, field=field if field.bits else None)
                    )


def _union_rank(field: ty.Field) -> tuple[int, bool]:
    return ty.size_of(field.type) or 0, isinstance(ty.element_of(field.type), ty.Float)


def _differ(one: Values, other: Values) -> Values:
    kind = f"u{one.dtype.itemsize}"
    return np.asarray(one.view(kind) != other.view(kind))


def _changed(snapshots: Snapshots, leaf: _Leaf, size: int) -> Iterator[tuple[int, Values, Values, Values]]:
    """In chunks: the first element's number, where either side wrote, and what each has there.

    What neither side changed is left out: the device copy may rightly be undefined there.
    """
    step = max(1, _CHUNK_BYTES // size) * size
    for start in range(0, len(snapshots.expected), step):
        parts = (snapshots.before, snapshots.expected, snapshots.input, snapshots.actual)
        before, expected, given, actual = (leaf.values(part[start : start + step], size) for part in parts)
        where = _differ(before, expected) | _differ(given, actual)
        yield start // size, where, expected[where], actual[where]


def compare(
    snapshots: Snapshots, type: ty.Type, steps: int, tolerance: Tolerance, reordered: Sequence[Values] = ()
) -> Comparison:
    """`steps` is the number of loop iterations that the region ran.

    `reordered` has the kernel's results with its threads in other orders, if that may rightly matter.
    """
    result, size = Comparison(), ty.size_of(type) or 1
    with np.errstate(all="ignore"):
        for leaf in _leaves(type, _Leaf("", 0, "")):
            rtol, atol = _limits(snapshots, leaf, size, steps, tolerance) if leaf.dtype[0] == "f" else (0, 0)
            result.rtol, result.atol = max(result.rtol, rtol), max(result.atol, atol)
            runs = [replace(snapshots, before=snapshots.input, expected=other) for other in reordered]
            if not all(_agree(run, leaf, size, rtol, atol) for run in runs):
                if not all(_are_permuted(run, leaf, size, rtol, atol) for run in runs):
                    result.skipped = True
                    continue
                if _are_permuted(snapshots, leaf, size, rtol, atol):
                    result.permuted = True
                    result.compared += sum(len(part[2]) for part in _changed(snapshots, leaf, size))
                    continue
            for start, where, expected, actual in _changed(snapshots, leaf, size):
                wrong = wrong_values(expected, actual, rtol, atol)
                if leaf.dtype[0] == "f":
                    error = np.abs(actual.astype("f8") - expected)
                    result.largest_error = max(
                        result.largest_error, float(error[np.isfinite(error)].max(initial=0))
                    )
                result.compared += len(expected)
                result.differing += int(wrong.sum())
                if wrong.any():
                    at = int(wrong.argmax())
                    element, *inner = (int(axis[at]) for axis in where.nonzero())
                    if not result.first or start + element < result.first.element:
                        result.first = Mismatch(
                            start + element, leaf.path.format(*inner), expected[at].item(), actual[at].item()
                        )
    return result


def wrong_values(expected: Values, actual: Values, rtol: float, atol: float) -> Values:
    wrong = expected != actual
    if expected.dtype.kind == "f":
        error = np.abs(actual.astype("f8") - expected)
        close = np.isfinite(error) & (error <= atol + rtol * np.abs(expected.astype("f8")))
        wrong &= ~close & ~(np.isnan(expected) & np.isnan(actual))
    return np.asarray(wrong)


def _agree(snapshots: Snapshots, leaf: _Leaf, size: int, rtol: float, atol: float) -> bool:
    return not any(
        wrong_values(one, other, rtol, atol).any() for _, _, one, other in _changed(snapshots, leaf, size)
    )


def _are_permuted(snapshots: Snapshots, leaf: _Leaf, size: int, rtol: float, atol: float) -> bool:
    """Whether both sides hold the same values, where either changed something or where each did."""
    before, expected, given, actual = (
        leaf.values(part, size)
        for part in (snapshots.before, snapshots.expected, snapshots.input, snapshots.actual)
    )
    one, other = _differ(before, expected), _differ(given, actual)
    pairs = ((expected[one | other], actual[one | other]), (expected[one], actual[other]))
    return any(
        len(a) == len(b) and not wrong_values(np.sort(a), np.sort(b), rtol, atol).any() for a, b in pairs
    )


def typical_size(values: Values) -> float:
    """The median of the magnitudes that are finite and not zero."""
    usable = np.abs(values[np.isfinite(values) & (values != 0)])
    return float(np.median(usable[:: len(usable) // _MEDIAN_SAMPLE | 1])) if len(usable) else 0.0


def _limits(
    snapshots: Snapshots, leaf: _Leaf, size: int, steps: int, tolerance: Tolerance
) -> tuple[float, float]:
    """A sum that cancels has the error of its terms, so the typical result sets the absolute tolerance."""
    count, total, medians = 0, 0.0, list[float]()
    for _, _, expected, _ in _changed(snapshots, leaf, size):
        count += len(expected)
        total += float(np.abs(expected[np.isfinite(expected)]).sum(dtype="f8")) if tolerance.of_mean else 0
        medians += filter(None, [typical_size(expected)])
    rtol = tolerance.relative(int(leaf.dtype[1]), steps / max(1, count))
    typical = max(float(np.median(medians)) if medians else 0.0, tolerance.cancelled)
    extra = tolerance.extra_atol + tolerance.of_mean * total / max(1, count)
    return rtol, rtol * typical + extra if tolerance.atol is None else tolerance.atol
