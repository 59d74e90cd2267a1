"""The allowance for reduced floating sums, from the rounding error that the sequential run measured."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

# A sum that is less than this much of its terms' magnitudes has an error that does not follow its value.
_CANCELLED = 1e-4


def real_of(text: str) -> float:
    """What `%a` prints, in any locale."""
    return float.fromhex(text.replace(",", "."))


@dataclass(frozen=True)
class Sum:
    """`copy` numbers the array that holds it. A private sum, which may reach any array, has none."""

    copy: int | None
    rtol: float
    atol: float
    of_mean: float = 0  # what a result that cancels may be off by, as a share of the mean result

    @staticmethod
    def read(record: list[Any]) -> Sum:
        """The record is written by runtime/verify/sums.c."""
        copy = record[0] if record[0] >= 0 else None
        slack, largest, value, magnitude, cancelled = map(real_of, record[1:])
        if value > _CANCELLED * magnitude:
            return Sum(copy, slack / value, 0, cancelled / value)
        return Sum(copy, 0, largest)


def allowance(sums: Iterable[Sum], copy: int) -> Sum:
    """What to add to an array's tolerances."""
    reaching = [each for each in sums if each.copy in (None, copy)]
    rtol, atol = sum(each.rtol for each in reaching), sum(each.atol for each in reaching)
    return Sum(copy, rtol, atol, sum(each.of_mean for each in reaching))
