"""Compare a candidate's results with those of the default sizes."""

from __future__ import annotations

import math

import numpy as np

from hicupy.ir import types as ty
from hicupy.tune.jobs import Checking, Copy, Sample
from hicupy.verify.compare import Snapshots, Tolerance, Values, compare


def _elements(copy: Copy) -> int:
    return copy.bytes // (ty.size_of(copy.element) or 1)


def _sorted(data: Values, element: ty.Type) -> Values:
    kind = f"f{element.size}" if isinstance(element, ty.Float) else f"S{ty.size_of(element) or 1}"
    return np.sort(data.view(kind)).view("u1")


class Reference:
    """`inputs` and `results` hold the bytes of each copy that is written, by its number."""

    def __init__(
        self, sample: Sample, checking: Checking, inputs: dict[int, Values], results: dict[int, Values]
    ) -> None:
        self.copies, self.inputs, self.results = sample.copies, inputs, results
        self.tolerance = Tolerance(checking.rtol, checking.atol, checking.fast_math, checking.single)
        self.unsteady = {number for number in results if self.copies[number].order == "values"}
        self.permutable = {number for number in results if self.copies[number].order == "places"}

    def note_repeat(self, results: dict[int, Values]) -> None:
        """What the default itself computes differently each time can tell nothing about a candidate."""
        self.unsteady |= {number for number in self.permutable if self._differing(number, results[number])}

    def difference(self, results: dict[int, Values]) -> str:
        for number, result in results.items():
            if number not in self.unsteady and (count := self._differing(number, result)):
                return (
                    f"{count} value{'s' * (count > 1)} of '{self.copies[number].name}' came out differently"
                )
        return ""

    def _differing(self, number: int, actual: Values) -> int:
        given, expected, copy = self.inputs[number], self.results[number], self.copies[number]
        if np.array_equal(actual, expected):
            return 0
        # Nothing counts the terms of a sum here. A product of matrices has the square root of their size.
        sizes = [_elements(other) for other in self.copies]
        steps = max(sum(sizes), _elements(copy) * math.isqrt(max(sizes)))
        count = compare(
            Snapshots(given, expected, given, actual), copy.element, steps, self.tolerance
        ).differing
        if count and number in self.permutable:
            given, expected, actual = (_sorted(data, copy.element) for data in (given, expected, actual))
            if not compare(
                Snapshots(given, expected, given, actual), copy.element, steps, self.tolerance
            ).differing:
                return 0
        return count
